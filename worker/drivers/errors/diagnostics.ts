import { isAbsolute, posix } from "node:path";
import { z } from "zod";
import type { Problem } from "../../../src/domain/text/problem.ts";
import { code, plural, shorten } from "../../../src/domain/text/text.ts";
import { REFUSED_REMOTELY, REMOTE_EXECUTION } from "../commands/hosted.ts";
import type { Site } from "../site.ts";
import { lockAdvice } from "./lock-advice.ts";

export const MAX_PROBLEMS = 20;
const MAX_SUMMARY_LENGTH = 300;

export const Diagnostic = z.object({
  severity: z.string(),
  summary: z.string(),
  detail: z.string().default(""),
  /** Of an error that was printed as text: all that followed its heading. */
  rest: z.string().optional(),
  address: z.string().optional(),
  range: z.object({ filename: z.string(), start: z.object({ line: z.int() }) }).nullish(),
  snippet: z
    .object({
      code: z.string(),
      start_line: z.int(),
      values: z.array(z.object({ traversal: z.string(), statement: z.string() })).nullish(),
    })
    .nullish(),
});
export type Diagnostic = z.infer<typeof Diagnostic>;

/** For `workspace`, and the `init` of older releases, which have no JSON form. */
export function errorsInText(text: string): Diagnostic[] {
  const starts = [...text.matchAll(/^Error: (.+)(?:\n\n {2}on (.+?) line (\d+))?/gm)];
  return starts.map(({ 0: heading, 1: summary = "", 2: filename, 3: line, index }, position) => ({
    severity: "error",
    summary,
    detail: "",
    rest: text.slice(index + heading.length, starts[position + 1]?.index),
    range: filename === undefined ? null : { filename, start: { line: Number(line) } },
  }));
}

/** All of it, values included: for the run log and for a user's own terminal. */
export function describeDiagnostic({ severity, summary, detail, address, range, snippet }: Diagnostic): string {
  const source = snippet?.code.split("\n").map((text, index) => `  ${snippet.start_line + index}: ${text}`) ?? [];
  return [
    `${severity === "error" ? "Error" : "Warning"}: ${summary.trim()}`,
    ...(address === undefined ? [] : [`  with ${address}`]),
    ...(range ? [`  on ${range.filename} line ${range.start.line}`] : []),
    ...source,
    ...(snippet?.values ?? []).map(({ traversal, statement }) => `    ${traversal} ${statement}`),
    ...(detail === "" ? [] : [detail.trim().replace(/^(?=.)/gm, "  ")]),
  ].join("\n");
}

export const DETAILS_HINT = "`planlock plan` shows the details on your own machine.";
export const PRIVATE_MODULE_HINT =
  "For another private repository, the operator must list it in `repos[].modules` and install the App on it.";
export const PLAN_REMEDY = `Fix the error. ${DETAILS_HINT}`;
export const INIT_REMEDY = `Check the stack's files, backend, modules and providers. ${DETAILS_HINT}`;

/** The binaries have no error codes. A match only picks the advice, so one that is missed costs nothing else. */
const REMEDIES: readonly (readonly [RegExp, string])[] = [
  [
    /Currently selected workspace "(?!default")[^"]*" does not exist|failed to find workspace/,
    "Check `workspace` in planlock.yml. Under a `cloud` block with `tags`, create the workspace in the service first, " +
      "with those tags and the execution mode Local.",
  ],
  [
    /Currently selected workspace .* does not exist|No existing workspaces|Invalid workspace selection|default workspace not supported/,
    "The backend has no `default` workspace, as with `tags` or a `prefix`. Name one with `workspace` in planlock.yml, " +
      "or list them under `targets`, and check that the backend has each.",
  ],
  [
    /Required token could not be found/,
    "Give the stack its API token with `env` in planlock.yml, in a variable such as `TF_TOKEN_app_terraform_io`.",
  ],
  [
    /Error accessing remote module registry|host \S+ (requires|rejected the given) authentication credentials/,
    "Check the address. For a private registry, give the stack its token with `env` in planlock.yml, in a variable " +
      "such as `TF_TOKEN_registry_example_com`.",
  ],
  [
    /Failed to (query available|resolve) provider packages/,
    "Check the provider's source and version, and that the registry, or the operator's `provider_mirror`, has it.",
  ],
  [
    /No value for required variable/,
    "Set it in planlock.yml: a secret with `secret_vars`, anything else with `vars` or `var_files`. An existing stack " +
      "takes `secret_vars` from the default branch, so merge that entry first, in a pull request of its own.",
  ],
  [
    /^"\w+": required field is not set|^address argument is required/,
    "If it is the backend's, set it in the `backend` block, or with `backend` or `backend_files` in planlock.yml.",
  ],
  [/Failed to download module/, `Check the module's \`source\`. ${PRIVATE_MODULE_HINT} ${DETAILS_HINT}`],
  [
    /Saved plan is stale|Saved plan does not match the given state/,
    "The state changed after this plan was made, so nothing was applied. Comment `/plan` for a new plan.",
  ],
  [
    /Error acquiring the state lock/,
    "Wait for whatever holds the state's lock, or release a dead run's with `force-unlock`. Then comment `/plan`.",
  ],
];

/** A file outside the repository, such as a downloaded module's, has no place that could be published. */
function placeOf({ range }: Diagnostic, stackPath: string): Pick<Problem, "file" | "line"> {
  if (!range || isAbsolute(range.filename) || range.filename.startsWith("<")) return {};
  const file = posix.join(stackPath, range.filename);
  return file.startsWith("../") ? {} : { file: shorten(file, 1000), line: range.start.line };
}

/** Some errors carry their whole story in the summary. Only its first line is published, and no absolute path. */
function headline(summary: string): string {
  const [line = ""] = summary.trim().split("\n", 1);
  return shorten(line.replace(/(?<=^|[\s"'(=])\/[^\s"':/]+\/[^\s"':]+/g, "…"), MAX_SUMMARY_LENGTH);
}

/** Only the detail names a variable that has no value. A name is no value, so it may be published. */
function summaryOf({ summary, detail }: Diagnostic): string {
  const [, name] = /^The root module input variable "([\p{ID_Continue}-]+)" is not set/u.exec(detail) ?? [];
  return headline(summary === "No value for required variable" && name ? `${summary} ${code(name)}` : summary);
}

function remedyFor({ summary, detail, rest = "", range }: Diagnostic, site: Site): string | undefined {
  const text = `${summary} ${detail} ${rest} ${range?.filename ?? ""}`.replace(/\s+/g, " ");
  return lockAdvice(text, site) ?? REMEDIES.find(([sign]) => sign.test(text))?.[1];
}

/** What may be published of each error. The detail, which can quote values, never is. */
export function problemsOf(errors: readonly Diagnostic[], site: Site, usualRemedy: string): Problem[] {
  if (errors.some(({ summary }) => REFUSED_REMOTELY.test(summary))) return [REMOTE_EXECUTION];
  const problems = errors
    .filter(({ summary }) => !/^\w+ encountered problems during initiali[sz]ation/.test(summary))
    .map((error) => ({
      summary: summaryOf(error),
      remedy: remedyFor(error, site) ?? usualRemedy,
      ...placeOf(error, site.stackPath),
    }));
  const distinct = [...new Map(problems.map((problem) => [JSON.stringify(problem), problem])).values()];
  if (distinct.length <= MAX_PROBLEMS) return distinct;
  const rest = {
    summary: `${plural(distinct.length - MAX_PROBLEMS + 1, "more error")} followed.`,
    remedy: usualRemedy,
  };
  return [...distinct.slice(0, MAX_PROBLEMS - 1), rest];
}
