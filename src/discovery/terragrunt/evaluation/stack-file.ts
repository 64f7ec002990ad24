import { posix } from "node:path";
import { leavesRoot } from "../../../config/repository/patterns.ts";
import { code } from "../../../domain/text/text.ts";
import type { Bindings } from "../../hcl/evaluator.ts";
import { type Expression, isBlock, literal, members } from "../../hcl/expression.ts";
import { ANYTHING, at, exactly, object, truth, type Values } from "../../hcl/values.ts";
import { absolute } from "../../inputs/disk.ts";
import type { Declared } from "./config.ts";
import { readFiles, type FileContext } from "./context.ts";
import { type Document, openDocument, parseConfig } from "./document.ts";

const OVERRIDES_FILE = "terragrunt.autoinclude.stack.hcl";

const KINDS = ["unit", "stack"] as const;
const PLACEMENT = new Set(["path", "no_dot_terragrunt_stack"]);
const ARGUMENTS = new Set([...PLACEMENT, "source", "values", "no_validation", "mutable", "update_source_with_cas"]);

/** A `unit` or `stack` block, as it is written. */
interface Block {
  kind: (typeof KINDS)[number];
  name: string;
  file: string;
  body: Expression;
}

interface StackFile {
  locals: Values;
  declared: Declared[];
  /** The files of the tree that it includes. */
  included: string[];
}

/**
 * Evaluates `context.file` as Terragrunt 1.1 does. Included files are evaluated as if they stood in it. Whatever is not
 * understood is a problem in the findings, because a unit that went missing would be planned as a destroy.
 */
export function readStackFile(context: FileContext): StackFile | undefined {
  const document = openDocument(context);
  if (document === undefined) return undefined;
  const { disk } = context.tree;
  const directory = posix.dirname(context.file);
  const locals = document.name("local");
  const included = includedFiles(context, document);
  const written = [
    ...blocksIn(context, disk.real(context.file), document.body, ["locals", "include"]),
    ...included.flatMap((file) => blocksOfFile(context, file)),
  ];
  const injected = disk.mounts.get(directory)?.injected ?? [];
  const overrides = posix.join(directory, OVERRIDES_FILE);
  const committed =
    injected.length === 0 && disk.kind(overrides) === "file" ? blocksOfFile(context, disk.real(overrides), false) : [];
  for (const blocks of [written, committed, injected]) refuseRepeats(context, blocks);
  const replaced = new Set([...committed, ...injected].map(addressOf));
  const blocks = [...written.filter((block) => !replaced.has(addressOf(block))), ...committed];

  const placed = blocks.map((block) => ({ ...block, value: argumentsOf(document, block, PLACEMENT) }));
  const siblings = referencesTo([...placed, ...injected], directory);
  const declared = blocks.map((block) => declare(context, document, block, siblings));
  return { locals, declared: [...declared, ...injected], included };
}

/** Where a block generates to, from the repository's root. Undefined when that is not known, or is not allowed. */
export function generatedPath(directory: string, block: Values): string | undefined {
  const written = exactly(at(block, "path"));
  const flag = at(block, "no_dot_terragrunt_stack");
  const beside = flag.every((value) => value === null) ? false : truth(flag);
  if (written === undefined || beside === undefined || /^[/\uE002]/.test(written)) return undefined;
  const below = posix.normalize(written).replace(/\/$/, "");
  if (written === "" || leavesRoot(below) || (beside && below === ".")) return undefined;
  return posix.join(directory, beside ? "." : ".terragrunt-stack", below);
}

function addressOf({ kind, name }: Pick<Block, "kind" | "name">): string {
  return `${kind} "${name}"`;
}

function refuse(context: FileContext, file: string, where: Expression | null, summary: string, remedy: string): void {
  context.findings.fail({ summary, remedy, file, line: where?.kind === "object" ? where.line : undefined });
}

function refuseUnknown(context: FileContext, file: string, where: Expression, name: string, holder: string): void {
  const summary = `Planlock does not know what ${code(name)} does in ${holder}, so the stack's units cannot be listed.`;
  const remedy = "Correct it or remove it. Planlock reads the stack files of Terragrunt 1.0 and 1.1.";
  refuse(context, file, where, summary, remedy);
}

function refuseRepeats(context: FileContext, blocks: readonly Pick<Block, "kind" | "name" | "file">[]): void {
  const seen = new Set<string>();
  for (const block of blocks) {
    const address = addressOf(block);
    if (seen.has(address)) refuse(context, block.file, null, `The stack has ${code(address)} twice.`, "Rename one.");
    seen.add(address);
  }
}

function includedFiles(context: FileContext, document: Document): string[] {
  const { disk } = context.tree;
  const blocks = members(document.body).flatMap(([type, content]) => (type === "include" ? members(content) : []));
  return blocks.flatMap(([label, body]) => {
    const path = isBlock(body) ? at(document.evaluate(body), "path") : ANYTHING;
    const [found] = exactly(path) === undefined ? [] : readFiles(context, path, context.directory, "includes").paths;
    if (found !== undefined) return disk.real(found);
    const summary = `The ${code("path")} of ${code(`include "${label}"`)} is not known to be a file in the repository.`;
    const remedy = "Give the block a label, and the path of a committed file that does not depend on the environment.";
    refuse(context, disk.real(context.file), body, summary, remedy);
    return [];
  });
}

function blocksOfFile(context: FileContext, file: string, mayAutoinclude = true): Block[] {
  context.findings.read(file, "read");
  const body = parseConfig(context, file);
  return body === undefined ? [] : blocksIn(context, file, body, [], mayAutoinclude);
}

/** Terragrunt drops an `autoinclude` in a block that is itself injected, with no warning. */
function blocksIn(
  context: FileContext,
  file: string,
  body: Expression,
  others: readonly string[],
  mayAutoinclude = true,
): Block[] {
  const blocks: Block[] = [];
  for (const [type, content] of members(body)) {
    const kind = KINDS.find((known) => known === type);
    const [[name, inner] = ["", content]] = members(content);
    if (kind !== undefined && isBlock(content) && isBlock(inner)) blocks.push({ kind, name, file, body: inner });
    else if (!others.includes(type)) refuseUnknown(context, file, content, type, "this file");
  }
  for (const block of blocks) {
    for (const [name, content] of members(block.body)) {
      if (ARGUMENTS.has(name) || (name === "autoinclude" && mayAutoinclude && isBlock(content))) continue;
      refuseUnknown(context, file, block.body, name, code(addressOf(block)));
    }
  }
  return blocks;
}

function argumentsOf(document: Document, { body }: Block, names: ReadonlySet<string>, bound?: Bindings): Values {
  const entries = members(body).flatMap(([name, value]): [Expression, Expression][] =>
    names.has(name) ? [[literal(name), value]] : [],
  );
  return document.evaluate({ kind: "object", entries }, bound);
}

/** `unit.NAME.path` and `stack.NAME.path`. */
function referencesTo(blocks: readonly Pick<Declared, "kind" | "name" | "value">[], directory: string): Bindings {
  const placeOf = (value: Values): Values => {
    const path = generatedPath(directory, value);
    return object([["path", path === undefined ? ANYTHING : [absolute(path)]]]);
  };
  const placesOf = (kind: Block["kind"]): Values =>
    object(blocks.filter((block) => block.kind === kind).map(({ name, value }) => [name, placeOf(value)]));
  return new Map(KINDS.map((kind) => [kind, placesOf(kind)]));
}

function declare(context: FileContext, document: Document, block: Block, siblings: Bindings): Declared {
  const { kind, name, file } = block;
  const value = argumentsOf(document, block, ARGUMENTS, siblings);
  const declared: Declared = { kind, name, file, value, autoinclude: null, injected: [] };
  const [, body] = members(block.body).find(([type]) => type === "autoinclude") ?? [];
  if (body === undefined) return declared;
  if (kind === "stack") {
    const injected = blocksIn(context, file, body, [], false).map((inner) =>
      declare(context, document, inner, siblings),
    );
    return { ...declared, injected };
  }
  for (const [type, content] of members(body)) {
    if (type === "include" || type === "locals")
      refuseUnknown(context, file, content, type, `an ${code("autoinclude")}`);
  }
  // What fails here, Terragrunt leaves for the generated unit to evaluate, where it may read other files.
  const { findings } = context;
  const failed = findings.failed;
  findings.failed = false;
  const autoinclude = { file, body, value: document.sections(body, siblings) };
  if (findings.failed) findings.giveUp(`the ${code("autoinclude")} of ${code(addressOf(block))} cannot be followed`);
  findings.failed ||= failed;
  return { ...declared, autoinclude };
}
