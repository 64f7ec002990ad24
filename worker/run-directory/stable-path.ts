import { hash } from "node:crypto";
import type { Stack } from "../../src/domain/stacks/stack.ts";
import type { Remote } from "../../src/protocol/runs/messages.ts";
import type { RunLog } from "../run-log.ts";
import { pause } from "../waiting.ts";
import type { Leftovers } from "./leftovers.ts";
import type { RunDirectory } from "./run-directory.ts";
import type { Sandbox } from "./sandbox.ts";

const POLL_MS = 50;

/**
 * The name of the directory in which every run of a stack finds itself. States hold paths that come from it, so it
 * depends on no key, worker or owner's name, and a change to this formula shows as a change in users' plans.
 */
export function stableName(
  { id, cloneUrl }: Pick<Remote, "id" | "cloneUrl">,
  { path, target }: Pick<Stack, "path" | "target">,
): string {
  const identity = JSON.stringify([URL.parse(cloneUrl)?.host || cloneUrl, id, path, target?.name ?? null]);
  return `planlock-${hash("sha256", identity).slice(0, 12)}`;
}

interface StablePathOptions {
  stack: Stack;
  sandbox: Sandbox;
  leftovers: Leftovers;
  log: RunLog;
  signal: AbortSignal;
}

/**
 * Lets the run find itself under `name`. Bubblewrap shows any directory there, so no run waits. Otherwise the
 * directory is moved there once the run before it has left. A run that has its name waits for no other run, so
 * waiting cannot deadlock. `foreign` means that another user's directory has the name.
 */
export async function takeStablePath(
  name: string,
  directory: RunDirectory,
  { stack: { settings }, sandbox, leftovers, log, signal }: StablePathOptions,
): Promise<"taken" | "in-use" | "foreign"> {
  // An engine may read the run's files from outside the sandbox, by the paths that the binary is given.
  if (sandbox.kind === "bubblewrap" && settings.engine === undefined) {
    directory.showAs(name);
    return "taken";
  }
  // Wait for half of the timeout at most, so that an apply is not interrupted as soon as it starts.
  const deadline = Date.now() + settings.timeoutMs / 2;
  for (let waited = false; !(await directory.moveTo(name));) {
    signal.throwIfAborted();
    const found = await leftovers.freeName(name);
    if (found === "foreign") return found;
    if (Date.now() >= deadline) return "in-use";
    if (found === "free") continue;
    if (!waited) log.write("Waiting for another run of this stack on this machine, since they use the same path");
    waited = true;
    await pause(POLL_MS, signal);
  }
  return "taken";
}
