import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { OperatorSettings } from "../../src/config/operator/operator.ts";
import { type Checked, type Problem, refusal } from "../../src/domain/text/problem.ts";
import { code, messageOf } from "../../src/domain/text/text.ts";
import { outputFiles } from "../drivers/commands/transcript.ts";
import { execute } from "../engines/execute.ts";
import { RunDirectory } from "../run-directory/run-directory.ts";
import type { Sandbox } from "../run-directory/sandbox.ts";
import { RunLog } from "../run-log.ts";
import { BUBBLEWRAP_REMEDY, bubblewrapSandbox } from "./bubblewrap.ts";
import type { HostPaths } from "./host-paths.ts";
import { NO_SANDBOX } from "./none.ts";
import { USER_REMEDY, userSandbox } from "./user.ts";

const KINDS = {
  bubblewrap: { create: bubblewrapSandbox, remedy: BUBBLEWRAP_REMEDY },
  user: { create: userSandbox, remedy: USER_REMEDY },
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

async function working(kind: keyof typeof KINDS, host: HostPaths): Promise<Checked<Sandbox>> {
  const { create, remedy } = KINDS[kind];
  try {
    const sandbox = await create(host);
    if (sandbox.ok) await tryOut(sandbox.value);
    return sandbox;
  } catch (error) {
    const summary = `The ${code(kind)} sandbox does not work here: ${messageOf(error)}`;
    return refusal(summary, remedy);
  }
}

export async function chooseSandbox(setting: OperatorSettings["sandbox"], host: HostPaths): Promise<Checked<Sandbox>> {
  if (setting === "none") return { ok: true, value: NO_SANDBOX };
  const problems: Problem[] = [];
  for (const kind of setting === "auto" ? (["bubblewrap", "user"] as const) : [setting]) {
    const sandbox = await working(kind, host);
    if (sandbox.ok) return sandbox;
    problems.push(...sandbox.problems);
  }
  return { ok: false, problems: [...problems, NEVER_BY_ITSELF] };
}
