import { posix } from "node:path";
import { leavesRoot } from "../../config/repository/patterns.ts";
import type { Json } from "../../config/repository/placeholders.ts";
import { isExact, ROOT } from "../hcl/values.ts";
import type { Codebase } from "../modules/codebase.ts";
import type { Draft } from "./draft.ts";
import { assignmentsIn, literalOf, parseLiteral } from "./literals.ts";
import { type YamlPath, shown } from "./report.ts";
import type { Call } from "./workflow.ts";

const TAKES_A_VALUE =
  /^-(backend-config|var|var-file|parallelism|out|target|replace|lock-timeout|plugin-dir|lockfile)$/;
/** They change only what is printed, or ask for what Planlock does anyway. */
const NEEDLESS =
  /^-(input=.*|out=.*|no-color|reconfigure|compact-warnings|detailed-exitcode|auto-approve|upgrade=false|refresh(=true)?|(terragrunt-)?non-interactive)$/s;

const UNREADABLE = "It comes from the server's environment or from a command.";

function isPlain(text: string): boolean {
  return isExact(text) && !text.includes(ROOT);
}

/** From the repository root. Undefined for a file that is not known, or not in the repository. */
function pathOf(written: string, dir: string): string | undefined {
  const path = written.startsWith(ROOT) ? posix.join(".", written.slice(1)) : posix.join(dir, written);
  return isPlain(path) && written !== "" && !/^[/~]/.test(written) && !leavesRoot(path) ? path : undefined;
}

function split(assignment: string): [name: string, value: string | undefined] {
  const [, name = "", value] = /^([^=]*)(?:=(.*))?$/s.exec(assignment) ?? [];
  return [name, value];
}

async function takeBackendFile(draft: Draft, written: string, place: YamlPath, codebase: Codebase): Promise<void> {
  const path = pathOf(written, draft.dir);
  const assignments = path === undefined ? undefined : await assignmentsIn(codebase, path);
  if (path === undefined || assignments === undefined) {
    const what =
      path === undefined ? "a backend file that is not in the repository" : `${shown(path)}, which cannot be read`;
    return draft.doubt(place, `its \`init\` takes ${what}`);
  }
  for (const [name, expression] of assignments) {
    const value = literalOf(expression);
    if (value === undefined) draft.doubt(place, `${shown(name)} in ${shown(path)} is not a plain value`);
    else draft.setMember("backend", name, value, place);
  }
  const summary = "A `-backend-config` file is copied into `backend`, and is not read again.";
  draft.report.add(place, summary, "To go on using the file, list it under `backend_files` in their place.");
}

async function takeBackend(draft: Draft, assignment: string, place: YamlPath, codebase: Codebase): Promise<void> {
  const [name, text] = split(assignment);
  if (text === undefined) return takeBackendFile(draft, assignment, place, codebase);
  const value = (/^[[{]/.test(text) ? parseLiteral(text) : undefined) ?? text;
  if (isPlain(assignment)) return draft.setMember("backend", name, value, place);
  draft.doubt(place, `the value of its backend setting ${isPlain(name) ? shown(name) : ""} is not in the file`);
}

/** As the binary does, it reads the value as HCL only for a variable of a type that is not primitive. */
async function takeVariable(draft: Draft, assignment: string, place: YamlPath, codebase: Codebase): Promise<void> {
  const [name, text = ""] = split(assignment);
  const declared = (await codebase.module(draft.dir, "tofu")).variables.get(name);
  const type = declared?.get("type");
  const primitive = type === undefined || (type.kind === "name" && ["string", "number", "bool"].includes(type.name));
  const isText = declared === undefined ? !/^[[{]/.test(text) : primitive;
  const value: Json | undefined = isText ? text : parseLiteral(text);
  if (isPlain(assignment) && value !== undefined) return draft.setMember("vars", name, value, place);
  const summary = `The \`-var\`${isPlain(name) ? ` for ${shown(name)}` : ""} is not carried over: its value is not plain text in the file.`;
  draft.report.add(place, summary, "Give it under `vars`, or under `secret_vars` if it is a secret.");
}

/** On a command line the last to set a variable wins, and in planlock.yml `vars` always do. */
export async function takeVarFile(draft: Draft, written: string, place: YamlPath, codebase: Codebase): Promise<void> {
  const path = pathOf(written, draft.dir);
  if (path === undefined) {
    const summary = "A `-var-file` is not carried over: it cannot be told to be a file of the repository.";
    return draft.report.add(place, summary, "Commit the file and list it under `var_files`, or use `secret_vars`.");
  }
  draft.addVarFile(posix.relative(`/${draft.dir}`, `/${path}`), place);
  for (const [name] of (await assignmentsIn(codebase, path)) ?? []) draft.dropVariable(name);
  if (codebase.layout.isDirectory(draft.dir) && codebase.layout.resolve(path).kind !== "file") {
    const remedy = "Commit it, or take it out of `var_files`. Until then the plan fails.";
    draft.report.add(place, `The variable file ${shown(path)} is not in the repository.`, remedy);
  }
}

/** No note quotes a value, which could be a credential. */
export async function takeArguments(draft: Draft, { verb, words, place }: Call, codebase: Codebase): Promise<void> {
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [flag, attached] = split(word.replace(/^--/, "-"));
    const value = attached ?? (TAKES_A_VALUE.test(flag) ? rest.shift() : undefined);
    const isPlanFile = verb === "apply" && !flag.startsWith("-");
    if (isPlanFile || NEEDLESS.test(value === undefined ? flag : `${flag}=${value}`)) continue;
    if (verb === "init" && flag === "-backend-config") await takeBackend(draft, value ?? "", place, codebase);
    else if (verb === "plan" && flag === "-var") await takeVariable(draft, value ?? "", place, codebase);
    else if (verb === "plan" && flag === "-var-file") await takeVarFile(draft, value ?? "", place, codebase);
    else if (flag === "-parallelism") draft.set("parallelism", /^\d+$/.test(value ?? "") ? Number(value) : "", place);
    else if (verb === "init" && !isExact(flag)) draft.doubt(place, "an argument of its `init` is not in the file");
    else {
      const what = isPlain(flag) && flag.startsWith("-") ? shown(flag) : "An argument";
      const remedy = isExact(flag) ? "Planlock passes no further arguments to the binary." : UNREADABLE;
      draft.report.add(place, `${what} of ${shown(verb)} is not carried over.`, remedy);
    }
  }
}
