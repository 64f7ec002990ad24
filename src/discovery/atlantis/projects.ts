import { posix } from "node:path";
import { asText } from "../../config/repository/placeholders.ts";
import { modifiedPattern } from "../../config/repository/when-modified.ts";
import { members } from "../hcl/expression.ts";
import { UNNAMED } from "../local/local.ts";
import type { Codebase } from "../modules/codebase.ts";
import type { Context } from "../roots/context.ts";
import { takeArguments, takeVarFile } from "./arguments.ts";
import type { Draft } from "./draft.ts";
import { type AtlantisFile, READ_KEYS } from "./file.ts";
import { shown } from "./report.ts";
import { type WorkflowEffect, effectOf } from "./workflow.ts";

export const DEFAULT_WHEN_MODIFIED = ["*.tf*", "*.tofu", "*.tofu.json", "terragrunt.hcl", ".terraform.lock.hcl"].map(
  (name) => `**/${name}`,
);

export interface Source {
  file: AtlantisFile;
  codebase: Codebase;
  context: Context;
}

const REQUIREMENT_ADVICE = new Map([
  [
    "mergeable",
    "Planlock waits for the reviews and checks that the branch requires. `require_checks` names other checks.",
  ],
  ["undiverged", "Planlock always plans the head merged onto the base's tip, and plans again when that matters."],
]);

function takeAutoplan(draft: Draft): void {
  const { project, report } = draft;
  const place = [...draft.place, "autoplan"];
  report.unreadKeys(place, project?.autoplan, READ_KEYS.autoplan);
  if (project?.autoplan?.enabled === false) {
    draft.set("autoplan", false, place);
    const summary =
      "With `enabled: false` a stack is not planned by itself, but a change to it still blocks the merge.";
    report.add([...place, "enabled"], summary, "Comment `/plan` on such a pull request.");
  }
  if (project === undefined) return;
  const patterns = (project.autoplan?.when_modified ?? DEFAULT_WHEN_MODIFIED).flatMap((written, index) => {
    // To Atlantis a leading slash is still the project's directory, and so is an empty pattern.
    const [, sign = "", rest] = /^(!?)\/*(.*)$/s.exec(written.trim()) ?? [];
    const parsed = modifiedPattern.safeParse(sign + (rest || "."));
    const remedy = parsed.error?.issues[0]?.message ?? "";
    if (!parsed.success)
      report.add([...place, "when_modified", index], `${shown(written)} is not carried over.`, remedy);
    return parsed.data ?? [];
  });
  draft.set("when_modified", patterns, place);
}

/** A project without a list may have its requirements on the server, so it keeps Planlock's one approval. */
function takeRequirements(draft: Draft): void {
  const requirements = draft.project?.apply_requirements;
  if (!requirements) return;
  const place = [...draft.place, "apply_requirements"];
  draft.set("approvals", requirements.includes("approved") ? 1 : 0, place);
  if (!requirements.includes("approved")) {
    const summary = "`apply_requirements` without `approved` becomes `approvals: 0`: an author may apply alone.";
    draft.report.add(place, summary, "Take that line out to ask for a review.");
  }
  for (const name of requirements.filter((each) => each !== "approved")) {
    const remedy = REQUIREMENT_ADVICE.get(name) ?? "Atlantis has none of that name.";
    draft.report.add(place, `The requirement ${shown(name)} is not carried over.`, remedy);
  }
}

/** A regular expression is carried over where it only lists names, each perhaps with `.*` at its end. */
function takeBranch(draft: Draft): void {
  const written = draft.project?.branch;
  if (!written) return;
  const place = [...draft.place, "branch"];
  const [, grouped, plain] = /^\/\^?(?:\((?:\?:)?([^()]*)\)|([^()]*?))\$?\/$/.exec(written) ?? [];
  const names = (grouped ?? plain ?? "").split("|").map((name) => name.replace(/^\^|\$$/g, ""));
  if (!names.every((name) => name !== "" && /^(?:[\w/-]|\\[./-])*(?:\.[*+])?$/.test(name))) {
    const remedy = "List the base branches under `apply_branches`. Without it, only the default branch applies.";
    return draft.report.add(place, `The \`branch\` ${shown(written)} is not carried over.`, remedy);
  }
  const globs = names
    .map((name) => name.replaceAll("\\", ""))
    .flatMap((name) => {
      const stem = name.replace(/\.[*+]$/, "");
      return stem === name ? name : stem === "" || stem.endsWith("/") ? `${stem}**` : [`${stem}*`, `${stem}*/**`];
    });
  draft.set("apply_branches", globs, place);
  const summary =
    "`branch` becomes `apply_branches`, which match whole names and do not keep a stack from being planned.";
  const remedy = "Into another base, a change to the stack gets a preview, and `planlock/apply` does not pass.";
  draft.report.add(place, summary, remedy);
}

/** Without `terraform_version`, Atlantis runs the version that `required_version` pins. */
async function takeVersion(draft: Draft, codebase: Codebase): Promise<void> {
  const { others } = await codebase.module(draft.dir, "tofu");
  const required = others.flatMap(members).find(([name]) => name === "required_version")?.[1];
  const pinned = required?.kind === "text" ? /^=?\s*(\d+\.\d+\.\d+)$/.exec(required.value.trim())?.[1] : undefined;
  const written = draft.project?.terraform_version ?? pinned;
  if (written === undefined) return;
  const full = written
    .replace(/^v/, "")
    .replace(/^\d+$/, "$&.0")
    .replace(/^\d+\.\d+$/, "$&.0");
  draft.set("binary_version", full, [...draft.place, "terraform_version"]);
}

function workflowEffect(draft: Draft, { file, context }: Source): WorkflowEffect | undefined {
  const { dir, workspace, project, report } = draft;
  const name = project?.workflow;
  if (!name) return undefined;
  const workflow = Object.entries(file.workflows ?? {}).find(([each]) => each === name);
  if (workflow === undefined) {
    if (name === "default") return undefined;
    const summary = `The workflow ${shown(name)} is not in this file, so its backend and variable arguments are not carried over.`;
    const remedy = "Copy it from the server's repos.yaml to `workflows`, and import again.";
    report.add([...draft.place, "workflow"], summary, remedy);
    draft.doubts.add(`its workflow ${shown(name)} was not in the file`);
    return undefined;
  }
  const { owner, repo } = context;
  const remote = owner !== UNNAMED && { BASE_REPO_OWNER: owner, BASE_REPO_NAME: repo };
  const variables = { PROJECT_NAME: project.name ?? "", REPO_REL_DIR: dir, ...remote };
  return effectOf(workflow[1] ?? {}, ["workflows", name], { dir, workspace, variables }, report);
}

/** Only Atlantis's own steps select a workspace. With `run` steps, `workspace` may only name Atlantis's lock. */
function takeWorkspace(draft: Draft, effect: WorkflowEffect | undefined, isUnit: boolean): void {
  const place = [...draft.place, "workspace"];
  const generated = isUnit && draft.workspace === draft.dir.replace(/[^\w-]+/g, "_");
  const workspace = effect?.workspace ?? (generated ? "default" : draft.workspace);
  if (workspace !== "default") draft.set("workspace", asText(workspace), place);
  if (workspace === draft.workspace) return;
  const why =
    effect?.workspace === undefined
      ? "it is the name that terragrunt-atlantis-config makes up for the directory"
      : `the workflow plans in ${shown(workspace)}`;
  const remedy = "If the state is in that workspace after all, set `workspace`.";
  draft.report.add(place, `\`workspace\` is not carried over: ${why}.`, remedy);
}

/** Gives a draft all the keys that depend on no other stack. */
export async function fillDraft(draft: Draft, source: Source): Promise<void> {
  const { dir, project, place, report } = draft;
  const { codebase } = source;
  const exists = (name: string): boolean => codebase.layout.resolve(posix.join(dir, name)).kind === "file";
  report.unreadKeys(place, project, READ_KEYS.project);
  if (project?.name) draft.set("project", project.name, place);
  const effect = workflowEffect(draft, source);
  takeWorkspace(draft, effect, exists("terragrunt.hcl"));

  const tofu = effect?.tofu || codebase.sourcesIn(dir).some((path) => /\.tofu(\.json)?$/.test(path));
  if ((project?.terraform_distribution ?? (tofu ? "opentofu" : "terraform")) === "opentofu")
    draft.set("binary", "tofu", place);
  await takeVersion(draft, codebase);
  takeAutoplan(draft);
  takeRequirements(draft);
  takeBranch(draft);

  for (const call of effect?.calls ?? []) await takeArguments(draft, call, codebase);
  if (effect?.opaque)
    draft.doubt([...place, "workflow"], "its workflow runs a script that may choose a backend or a workspace");
  const implied = `env/${draft.workspace}.tfvars`;
  if ((effect?.builtInPlan ?? true) && exists(implied)) await takeVarFile(draft, implied, place, codebase);
}
