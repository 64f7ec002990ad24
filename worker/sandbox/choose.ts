import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { OperatorSettings } from "../../src/config/operator/operator.ts";
import { type Checked, type Problem, refusal } from "../../src/domain/text/problem.ts";
import { code, messageOf } from "../../src/domain/text/text.ts";
import { outputFiles } from "../drivers/commands/transcript.ts";
import { execute } from "../engines/execute.ts";
import type { NetworkLimit } from "../network/limit/network-limit.ts";
import { RunDirectory } from "../run-directory/run-directory.ts";
import type { Sandbox } from "../run-directory/sandbox.ts";
import { RunLog } from "../run-log.ts";
import { BUBBLEWRAP_NETWORK_REMEDY, BUBBLEWRAP_REMEDY, bubblewrapSandbox } from "./bubblewrap.ts";
import type { HostPaths } from "./host-paths.ts";
import { NO_SANDBOX } from "./none.ts";
import { USER_NETWORK_REMEDY, USER_REMEDY, userSandbox } from "./user.ts";

const KINDS = {
  bubblewrap: { create: bubblewrapSandbox, remedy: BUBBLEWRAP_REMEDY, networkRemedy: BUBBLEWRAP_NETWORK_REMEDY },
  user: { create: userSandbox, remedy: USER_REMEDY, networkRemedy: USER_NETWORK_REMEDY },
};

type Kind = keyof typeof KINDS;

const NEVER_UNLIMITED: Problem = {
  summary: "The worker does not run pull requests' code without a network limit.",
  remedy:
    "If that code may reach this machine's cloud role, Redis and the database, or something else keeps it from them, set `network: host` in `PLANLOCK_CONFIG`.",
};

const NEVER_BY_ITSELF: Problem = {
  summary: "The worker does not run pull requests' code without a sandbox.",
  remedy: "If everyone who can open one may have all of its secrets, set `sandbox: none` in `PLANLOCK_CONFIG`.",
};

/** Runs a trial command in the sandbox, since only that shows what this kernel and container allow. */
async function tryOut(sandbox: Sandbox): Promise<void> {
  const directory = await RunDirectory.create([randomBytes(32)]);
  try {
    const { paths } = directory;
    const session = await directory.openSandbox(sandbox, new RunLog());
    if (!session.ok) throw new Error(session.problems[0]?.summary);
    const files = outputFiles(paths, "trial");
    const confinement = await session.value.confine({ writesPlan: false });
    const command = { file: "/bin/sh", args: ["-c", ": > trial"], cwd: paths.tree, environment: {} };
    const exit = await execute(
      { ...command, ...files, confinement, socket: paths.watchdogSocket, graceMs: 0 },
      AbortSignal.timeout(60_000),
    );
    if (exit.kind === "not-launched") throw new Error(exit.reason);
    if (exit.kind !== "exited" || exit.code !== 0) throw new Error((await readFile(files.stderrFile, "utf8")).trim());
  } finally {
    await directory.remove();
  }
}

/** Throws what went wrong, unless the sandbox can explain it. */
async function tried(kind: Kind, host: HostPaths, limit: NetworkLimit | undefined): Promise<Checked<Sandbox>> {
  const sandbox = await KINDS[kind].create(host, limit);
  if (sandbox.ok) await tryOut(sandbox.value);
  return sandbox;
}

/** Why a sandbox cannot be had. `onlyTheLimit` says that it would work with `network: host`. */
type Unavailable = { ok: false; problems: Problem[]; onlyTheLimit?: true };

async function working(
  kind: Kind,
  host: HostPaths,
  limit: NetworkLimit | undefined,
): Promise<{ ok: true; value: Sandbox } | Unavailable> {
  const { remedy, networkRemedy } = KINDS[kind];
  try {
    return await tried(kind, host, limit);
  } catch (error) {
    const cause = messageOf(error);
    if (limit === undefined) return refusal(`The ${code(kind)} sandbox does not work here: ${cause}`, remedy);
    const unlimited = await working(kind, host, undefined);
    if (!unlimited.ok) return unlimited;
    const summary = `The ${code(kind)} sandbox cannot limit a run's network here: ${cause}`;
    return { ok: false, problems: [{ summary, remedy: networkRemedy }], onlyTheLimit: true };
  }
}

/** Without a `limit`, runs have the worker's network. */
export async function chooseSandbox(
  setting: OperatorSettings["sandbox"],
  host: HostPaths,
  limit: NetworkLimit | undefined,
): Promise<Checked<Sandbox>> {
  if (setting === "none") return { ok: true, value: NO_SANDBOX };
  const failures: Unavailable[] = [];
  for (const kind of setting === "auto" ? (["bubblewrap", "user"] as const) : [setting]) {
    const sandbox = await working(kind, host, limit);
    if (sandbox.ok) return sandbox;
    failures.push(sandbox);
  }
  const lastResort = failures.some(({ onlyTheLimit }) => onlyTheLimit) ? NEVER_UNLIMITED : NEVER_BY_ITSELF;
  return { ok: false, problems: [...failures.flatMap(({ problems }) => problems), lastResort] };
}
