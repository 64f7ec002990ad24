import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import { which } from "../../src/toolchain/which.ts";
import { outputFiles } from "../drivers/commands/transcript.ts";
import { CERTIFICATE_VARIABLES, type Host } from "../engines/environment.ts";
import { execute } from "../engines/execute.ts";
import { RunDirectory } from "../run-directory/run-directory.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import type { Sandbox } from "../run-directory/sandbox.ts";
import { readPlainFile } from "../run-directory/untrusted.ts";
import type { RunLog } from "../run-log.ts";
import type { Collection } from "./collect.ts";

const TIME_LIMIT_MS = 5 * 60_000;
const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;
const INPUT = "plan.json";

/** With `--no-fail`, only a fault gives an exit code. Without the last flag, a function that fails makes its rule pass. */
const FLAGS = ["--all-namespaces", "--output=json", "--no-color", "--no-fail", "--show-builtin-errors"];

export interface PolicySite {
  host: Host;
  sandbox: Sandbox;
  keys: Keyring;
  log: RunLog;
  timeLimitMs?: number;
}

/** `errored` may quote the plan's values. `failed` is fit to publish. */
export type ConftestOutput = { kind: "printed" | "errored" | "failed"; text: string };

/** A laptop's conftest may be a version manager's shim, which needs its owner's variables. */
function environmentOf({ kind, environment }: Host, paths: RunPaths): Record<string, string> {
  const passes = (name: string): boolean =>
    kind === "laptop" ? !name.startsWith("CONFTEST_") : ["PATH", ...CERTIFICATE_VARIABLES].includes(name);
  const inherited = Object.entries(environment).flatMap(([name, value]): [string, string][] =>
    value !== undefined && passes(name) ? [[name, value]] : [],
  );
  return { HOME: paths.home, ...Object.fromEntries(inherited), TMPDIR: paths.temporary };
}

/** In a directory and a sandbox of its own, made after the pull request's code has ended, so none of it is in reach. */
export async function runConftest(
  { files, flags }: Collection,
  json: string,
  { host, sandbox, keys, log, timeLimitMs = TIME_LIMIT_MS }: PolicySite,
  signal: AbortSignal,
): Promise<ConftestOutput> {
  const failed = (text: string): ConftestOutput => ({ kind: "failed", text });
  const file = which("conftest", host.environment.PATH ?? "");
  if (file === undefined)
    return failed("`conftest` is not installed where this stack runs. Install it on the `PATH` there.");
  const directory = await RunDirectory.create(keys);
  try {
    const { paths } = directory;
    for (const [name, content] of [...files, [INPUT, json] as const]) {
      await mkdir(dirname(join(paths.tree, name)), { recursive: true });
      await writeFile(join(paths.tree, name), content);
    }
    const sandboxSession = await directory.openSandbox(sandbox, log);
    if (!sandboxSession.ok) return failed(sandboxSession.problems.map(({ summary }) => summary).join(" "));
    const args = ["test", ...FLAGS, ...flags, INPUT];
    log.write(`$ conftest ${args.join(" ")}`);
    const output = outputFiles(paths, "conftest");
    const late = AbortSignal.timeout(timeLimitMs);
    const exit = await execute(
      {
        file,
        args,
        cwd: paths.tree,
        environment: environmentOf(host, paths),
        confinement: await sandboxSession.value.confine({ writesPlan: false }),
        socket: paths.watchdogSocket,
        graceMs: 1000,
        ...output,
      },
      AbortSignal.any([signal, late]),
    );
    signal.throwIfAborted();
    if (late.aborted) return failed(`conftest took longer than ${timeLimitMs / 1000} s. Simplify the slowest rules.`);
    if (exit.kind === "not-launched") {
      log.write(`conftest could not be launched: ${exit.reason}`);
      return failed("conftest could not be launched. Check that any user can run it.");
    }
    if (exit.kind !== "exited") return failed("conftest was killed. Check the memory of the machine that runs it.");
    const text = await readPlainFile(exit.code === 0 ? output.stdoutFile : output.stderrFile, MAX_OUTPUT_BYTES);
    if (text === undefined) return failed("conftest printed more than 16 MiB. Give fewer or shorter messages.");
    return { kind: exit.code === 0 ? "printed" : "errored", text: text.toString() };
  } finally {
    await directory.remove();
  }
}
