import { glob } from "../../config/repository/patterns.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import { MAX_TARGETS, TARGET_NAME } from "../../domain/stacks/target-limits.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code, shorten, some } from "../../domain/text/text.ts";
import { fingerprint } from "../inputs/fingerprint.ts";
import type { Listing } from "./listed-targets.ts";
import type { ListRoot, Root } from "./root.ts";

/*
 * `targets_from: workspaces`. A worker reads the directory like an upstream stack, and reports the backend's workspaces
 * as its one output.
 */

/** The last pattern to match decides. A list that starts with an exclusion takes all the rest. */
function admits(patterns: readonly string[], workspace: string): boolean {
  const decisive = patterns.findLast((pattern) => glob(pattern.replace(/^!/, ""))(workspace));
  return decisive === undefined ? (patterns[0]?.startsWith("!") ?? true) : !decisive.startsWith("!");
}

/** The name of that output. It comes from the backend, so one listing serves the directory under any path or filter. */
export function workspacesOutput({ state }: Root): string {
  return `workspaces-${fingerprint("backend", state.backend).slice(0, 16)}`;
}

/** Gives a list the settings with which a worker lists the workspaces. `directory` is the directory with no target. */
export function asWorkspaceList(list: ListRoot, directory: Root): ListRoot {
  const { backend } = directory.state;
  return {
    ...list,
    settings: withoutTargets(directory.settings),
    wiring: { ...list.wiring, workspaces: directory.wiring.workspaces },
    state: { ...list.state, id: fingerprint("workspaces", [list.path, backend]).slice(0, 16), backend },
    content: { ...list.content, defaultState: directory.state.id },
    tooling: directory.tooling,
    engineBlob: directory.engineBlob,
  };
}

/** A listing has no target, so it goes without the settings that need one. */
function withoutTargets(settings: Settings): Settings {
  const isFilled = (value: unknown): boolean => !JSON.stringify(value).includes("{target}");
  const filled = <T>(all: Record<string, T>): Record<string, T> =>
    Object.fromEntries(Object.entries(all).filter(([, value]) => isFilled(value)));
  const { vars, varFiles, env, planEnv, secretVars, envValues, identity, ...rest } = settings;
  return {
    ...rest,
    ...(identity !== undefined && isFilled(identity) && { identity }),
    vars: filled(vars),
    varFiles: varFiles.filter(isFilled),
    env: filled(env),
    planEnv: filled(planEnv),
    secretVars: filled(secretVars),
    ...(envValues && { envValues: filled(envValues) }),
  };
}

/**
 * The targets that the listed workspaces give, or undefined until they are listed. `blocked` says why some cannot be
 * planned.
 */
export function workspacesOf(list: Root, { lists }: Listing): { names: string[]; blocked?: Problem } | undefined {
  const output = workspacesOutput(list);
  const listings = lists.filter((one) => one.output === output);
  const listing = listings.find(({ state }) => state === list.state.id) ?? listings[0];
  if (listing === undefined) return undefined;
  const patterns = list.wiring.workspaces ?? [];
  // A listing has `default` only where that holds something, as most backends show it whether it is used or not.
  const all = new Set([...listing.names, ...patterns.filter((pattern) => pattern === "default")]);
  const wanted = [...all].filter((name) => admits(patterns, name));
  const names = wanted.filter((name) => TARGET_NAME.test(name));
  const [where, filter] = [code(list.path), "`targets_from: {workspaces: [PATTERN]}`"];
  if (wanted.length > MAX_TARGETS) {
    const summary = `The backend of ${where} has more than ${MAX_TARGETS} workspaces to plan.`;
    return { names: [], blocked: { summary, remedy: `Choose among them with ${filter}.` } };
  }
  if (wanted.length === 0) {
    const summary = `The backend of ${where} has no workspace${all.size > 0 ? " that `targets_from` matches" : " in use"}, so nothing could be planned.`;
    const remedy =
      "Check the backend's settings. Or create one with `workspace new` and comment `/plan`, or name them under `targets`.";
    return { names, blocked: { summary, remedy } };
  }
  if (names.length === wanted.length) return { names };
  const unfit = wanted.filter((name) => !TARGET_NAME.test(name)).map((name) => shorten(name, 80));
  const summary = `The backend of ${where} has ${some(unfit)}, and a target's name has up to 63 letters, digits, \`.\`, \`_\` and \`-\`.`;
  return { names, blocked: { summary, remedy: `Leave those out with a \`!\` pattern in ${filter}.` } };
}

/** Whether another directory's list has a stack's state, or would once it is read. */
export function mayList({ path, state, wiring, content }: Root, root: Root): boolean {
  if (content.kind !== "targets" || wiring.workspaces === null || path === root.path) return false;
  const { workspace } = root.settings;
  const alike =
    workspace === null
      ? content.defaultState === (root.state.shared ?? root.state.id)
      : state.backend === root.state.backend;
  return alike && admits(wiring.workspaces, workspace ?? "default");
}
