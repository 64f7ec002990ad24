import type { Problem } from "../../../src/domain/text/problem.ts";

/* The `cloud` block and the `remote` backend, whose workspaces may run their plans on the service's own machines. */

export const REMOTE_EXECUTION: Problem = {
  summary:
    "The workspace runs its plans remotely, in HCP Terraform or a service like it, so there is no plan file to approve.",
  remedy:
    "Set the workspace's execution mode to Local, and give the stack that workspace's variables in planlock.yml. " +
    "Or leave the stack to that service, and list it under `ignore`.",
};

/** What the binaries say to a flag that only a local run can honour. */
export const REFUSED_REMOTELY =
  /^(Custom parallelism values|Saving a generated plan|Run variables) (is|are) currently not supported|^Saved plans not allowed for workspaces|^Applying a saved (local )?plan is (currently )?not supported/;

/** What `init` says of a `cloud` block that has `tags`, or names no workspace at all. */
export const LACKS_WORKSPACE =
  /^(Currently selected workspace "default" does not exist|Invalid workspaces configuration|No existing workspaces)/;

/** A remote run refuses any parallelism but 10, before it uploads the code or queues anything. */
export const LOCAL_ONLY_PARALLELISM = "-parallelism=9";

export function isHosted(backend: { type: string } | undefined): boolean {
  return backend?.type === "cloud" || backend?.type === "remote";
}

/** A remote run leaves a short note of its id in place of a plan. */
export function isRemoteRun(planFile: Buffer): boolean {
  return planFile.length <= 4096 && planFile.includes('{"remote_plan_format"');
}

/** The choice that `init` offers when no workspace is selected. Undefined when it asked for none. */
export function workspacesInPrompt(printed: string): string[] | undefined {
  if (printed.includes("There are no workspaces with the configured tags")) return [];
  const [, choices] = printed.split("Please enter a number to select a workspace:");
  if (choices === undefined) return undefined;
  return choices.split("\n").flatMap((line) => /^\d+\. (\S+)$/.exec(line.trim())?.[1] ?? []);
}
