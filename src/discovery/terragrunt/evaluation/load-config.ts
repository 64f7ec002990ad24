import { posix } from "node:path";
import { type Expression, NULL } from "../../hcl/expression.ts";
import { ANYTHING, object } from "../../hcl/values.ts";
import { STACK_FILE } from "../file-names.ts";
import { type Config, configOf } from "./config.ts";
import type { FileContext } from "./context.ts";
import { openDocument } from "./document.ts";
import { readStackFile } from "./stack-file.ts";

/** Evaluates the context's file, or `written` in its place. Undefined when that fails, and the findings then say why. */
export function loadConfig(context: FileContext, written?: Expression): Config | undefined {
  const writer = context.tree.disk.writerOf(context.file);
  if (writer?.values) {
    context.findings.addAll(writer.findings);
    return configOf(context.file, context.directory, NULL, writer.values);
  }
  if (posix.basename(context.file) !== STACK_FILE) return openDocument(context, written)?.config();
  const stack = readStackFile(context);
  if (stack === undefined) return undefined;
  const value = object(Object.entries({ local: stack.locals, unit: ANYTHING, stack: ANYTHING }));
  return configOf(context.tree.disk.real(context.file), context.directory, NULL, value);
}
