import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import type { Call, Program } from "./engine.ts";

/** A daemon that the program started may hold its pipes for ever, so they are closed once they have gone quiet. */
const QUIET_CHECKS = 4;
const CHECK_MS = 250;

/**
 * `Call.exec` on this machine. A program that is `apart` has its own process group, so that an interrupt sent to
 * this process's whole group, as Ctrl-C is, does not reach it twice.
 */
export async function execHere(
  { command, args, workingDir, env }: Program,
  call: Pick<Call, "signal" | "stdout" | "stderr">,
  { apart }: { apart: boolean },
): Promise<number> {
  if (call.signal.aborted) throw new Error("The run was interrupted before the program started.");
  const child = spawn(command, args, { cwd: workingDir, env, detached: apart, stdio: ["ignore", "pipe", "pipe"] });
  const interrupt = (): void => void child.kill("SIGINT");
  call.signal.addEventListener("abort", interrupt, { once: true });
  let writing = 0;
  let quietChecks = 0;
  const forward = async (stream: Readable, to: "stdout" | "stderr"): Promise<void> => {
    for await (const text of stream.setEncoding("utf8")) {
      writing += 1;
      await call[to](String(text));
      writing -= 1;
      quietChecks = 0;
    }
  };
  const forwarded = Promise.allSettled([forward(child.stdout, "stdout"), forward(child.stderr, "stderr")]);
  let linger: NodeJS.Timeout | undefined;
  try {
    await once(child, "exit");
    linger = setInterval(() => {
      if (writing === 0 && (quietChecks += 1) > QUIET_CHECKS) for (const pipe of child.stdio) pipe?.destroy();
    }, CHECK_MS);
    await forwarded;
  } finally {
    clearInterval(linger);
    call.signal.removeEventListener("abort", interrupt);
  }
  if (child.exitCode === null) throw new Error(`${command} was killed by ${child.signalCode}.`);
  return child.exitCode;
}
