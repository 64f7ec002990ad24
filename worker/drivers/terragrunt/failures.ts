import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import type { Problem } from "../../../src/domain/text/problem.ts";
import { code } from "../../../src/domain/text/text.ts";
import type { Exit } from "../../engines/execute.ts";
import { DATA_PROBLEMS } from "../../run-directory/data-directory.ts";
import { asSeen, type RunPaths } from "../../run-directory/run-paths.ts";
import type { Session } from "../commands/session.ts";
import { type Refusal, refuse } from "../driver.ts";
import { DETAILS_HINT, PRIVATE_MODULE_HINT, type Diagnostic, INIT_REMEDY, PLAN_REMEDY } from "../errors/diagnostics.ts";
import { cacheName } from "./cache-name.ts";
import type { Launched } from "./launcher.ts";
import type { Call, Report } from "./supervisor/protocol.ts";

const FIX = `Fix the unit's configuration. ${DETAILS_HINT}`;

/** Terragrunt's messages quote values, so each is only recognised and never repeated. */
const KNOWN: readonly (readonly [RegExp, summary: string, remedy: string])[] = [
  [
    /protected by the prevent_destroy flag/,
    "The unit's `prevent_destroy` forbids its destroy.",
    "Merge a change that removes `prevent_destroy` first, and remove the unit afterwards.",
  ],
  [
    /^Hook ".*(failed to execute|exited with non-zero exit code)|^Errors encountered running before_hooks/m,
    "A hook of the unit failed.",
    `See the run log. ${DETAILS_HINT}`,
  ],
  [
    /downloading source url|Working dir .* does not exist/,
    "Terragrunt could not fetch the unit's `source`.",
    `Check its address and ref. ${PRIVATE_MODULE_HINT} ${DETAILS_HINT}`,
  ],
  [
    /Did not find any Terraform files/,
    "The unit has no OpenTofu or Terraform files.",
    "Give it a `source` or files of its own. If this is not a unit, list it under `ignore`.",
  ],
  [
    /resolving dependency .* does not exist/,
    "A `dependency` of the unit leads to a directory that holds no unit.",
    "Correct its `config_path`.",
  ],
  [
    /resolving dependency .* outputs/,
    "Terragrunt could not read the outputs of a `dependency`.",
    `Check that this unit's secrets can read the dependency's state. ${DETAILS_HINT}`,
  ],
  [/Found a dependency cycle/, "The unit's dependencies form a cycle.", "Remove one of the `dependency` blocks."],
];

export function exitOf(call: Call): Exit {
  return call.code === null ? { kind: "killed" } : { kind: "exited", code: call.code };
}

export function errorsOf({ messages }: Report): string {
  return messages.flatMap(({ level, msg }) => (level === "error" ? [msg] : [])).join("\n");
}

/** The directories of the dependencies that Terragrunt needed outputs of and found none. */
function lackingIn(report: Report): string[] {
  const found = errorsOf(report).matchAll(/outputs: (\/[^\n:]+?) is a dependency of [^\n]+? but detected no outputs/g);
  return [...new Set([...found].map(([, config = ""]) => dirname(config)))];
}

/** HCL's own summaries, which are fixed phrases. An error without a file and line is left out, as it could be any text. */
function diagnosticsIn(report: Report, unit: string): Diagnostic[] {
  const errors = errorsOf(report);
  const printed = [...errors.matchAll(/^Error: (?<summary>.+)\n {2}on (?<file>.+?) line (?<line>\d+)/gm)];
  const wrapped = errors.matchAll(/(?<file>\/[^\s:"]+):(?<line>\d+),[\d,-]+: (?<summary>[A-Z][^;\n]*);/g);
  return (printed.length > 0 ? printed : [...wrapped]).map(({ groups: { summary = "", file = "", line } = {} }) => ({
    severity: "error",
    summary,
    detail: "",
    range: { filename: isAbsolute(file) ? relative(unit, file) : file, start: { line: Number(line) } },
  }));
}

/** Only digits and operators are repeated of the message. */
function unmetConstraint(errors: string): Problem | undefined {
  const sign =
    /version of (Terragrunt|Terraform|OpenTofu) \(([\w.+-]{1,40})\) is not compatible with [a-zA-Z ]+\(([^\n)]*)\)/;
  const [, product, installed = "", wanted = ""] = sign.exec(errors) ?? [];
  if (product === undefined) return undefined;
  const [program, block, setting] =
    product === "Terragrunt"
      ? ["Terragrunt", "terragrunt_version_constraint", "terragrunt_version"]
      : ["its binary", "terraform_version_constraint", "binary_version"];
  const needed = /^[\d\s.,<>=!~v]{1,100}$/.test(wanted) ? code(wanted) : "another version";
  const found = installed === "0.0.0" ? "is a build that does not know its version" : `is ${code(installed)}`;
  return {
    summary: `The unit's ${code(block)} needs ${program} to be ${needed}, and the one that ran ${found}.`,
    remedy: `Set ${code(setting)} in planlock.yml to a release that meets it, and workers download that. Or change the constraint.`,
  };
}

const REFUSED: Readonly<Record<string, Problem>> = {
  ...DATA_PROBLEMS,
  "download-outside": {
    summary:
      "The unit's `download_dir` or `TG_DOWNLOAD_DIR` leads out of the checkout, so the source that is planned could not be kept with the plan.",
    remedy: 'Choose a directory inside it, such as `"${get_repo_root()}/.terragrunt-cache"`, or remove the setting.',
  },
};

function refusedFlag(flag: string): Problem {
  const known = Object.hasOwn(REFUSED, flag) ? REFUSED[flag] : undefined;
  if (known !== undefined) return known;
  if (flag.startsWith("TF_CLI_ARGS")) {
    const summary = `The unit sets ${code(flag)}, which would change the plan unseen.`;
    return { summary, remedy: "Move those flags to `arguments` in an `extra_arguments` block." };
  }
  const summary = `The unit's \`extra_arguments\` give \`plan\` ${code(flag)}, so it would not be a whole plan of the code.`;
  return { summary, remedy: "Remove that flag." };
}

/** Why Terragrunt, or a call that it asked for, failed: at least one problem, fit to publish. */
export function explain({ result, report }: Launched, session: Session, tree: string): Refusal {
  const { stackPath, redactor, onErrorDetails } = session.site;
  if (result.exit.kind === "engine-failed") return session.explain(result, FIX);
  if (report === undefined) {
    const summary = "Terragrunt could not be run to its end.";
    const remedy = "Ask an operator to check the worker's memory, and that runs can reach `terragrunt` and `node`.";
    return refuse({ summary, remedy });
  }
  if (report.refused !== null) return refuse(refusedFlag(report.refused));
  for (const [call, command, remedy] of [
    [report.call, result.command, PLAN_REMEDY],
    [report.init, "init", INIT_REMEDY],
  ] as const) {
    if (call === null || call.code === 0 || (call.code === 2 && command === "plan")) continue;
    const origins = originsOf(call.directory, report, join(tree, stackPath), session.site.paths);
    return session.explain({ ...result, command, exit: exitOf(call), origins }, remedy);
  }

  const errors = errorsOf(report);
  const lacking = lackingIn(report).map((directory) => relative(tree, directory) || ".");
  if (lacking.length > 0) {
    const summary = `The unit needs outputs of ${lacking.map(code).join(", ")}, which has none yet.`;
    const remedy = "Apply that first, or give the dependency `mock_outputs` for a preview.";
    return { ok: false, problems: [{ summary, remedy }], lacking };
  }
  const unmet = unmetConstraint(errors);
  if (unmet !== undefined) return refuse(unmet);
  const known = KNOWN.find(([sign]) => sign.test(errors));
  const placed = diagnosticsIn(report, join(tree, stackPath)).map((error) => ({
    ...error,
    summary: redactor.redact(error.summary),
  }));
  const problems = placed.length === 0 ? [] : session.explain({ ...result, errors: placed }, FIX).problems;
  onErrorDetails?.(errors.trim());
  if (known === undefined)
    return refuse(...(problems.length > 0 ? problems : [{ summary: "Terragrunt failed.", remedy: FIX }]));
  // An unreadable dependency also makes each use of it an error.
  const [, summary, remedy] = known;
  return refuse({ summary, remedy }, ...problems.filter((problem) => problem.summary !== "Unknown variable"));
}

/** The directories that the files in a working directory were copied from: the unit's, and a local `source`. */
export function originsOf(directory: string, { messages }: Report, unit: string, paths: RunPaths): string[] {
  const parts = directory.split("/");
  const inSource = parts.slice(parts.indexOf(cacheName(asSeen(paths, unit))) + 2);
  return [
    unit,
    ...downloadsIn(messages, unit, paths)
      .filter(isLocal)
      .map((source) => resolve(unit, source, ...inSource)),
  ];
}

/** The sources that Terragrunt fetched for the unit itself. */
export function downloadsIn(messages: Report["messages"], unit: string, paths: RunPaths): string[] {
  const fetched = new RegExp(
    `^Downloading Terraform configurations from (.+) into (?:.*/)?${cacheName(asSeen(paths, unit))}/`,
  );
  return messages.flatMap(({ msg }) => fetched.exec(msg)?.[1] ?? []);
}

export function isLocal(source: string): boolean {
  return /^(\.\.?(\/|$)|\/)/.test(source);
}
