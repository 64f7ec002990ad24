import type { Call, Engine, RunRequest } from "./engine.ts";
import { checkExitCode, EngineFailure } from "./failure.ts";

export const DEFAULT_PATIENCE_MS = 60_000;

/**
 * Fails `work` when it has shown no sign of life for `patienceMs`. A run may be silent for as long as it likes, and
 * owes one sign after an interrupt, which the binary always answers. From then on it is saving state.
 */
async function watch<T>(
  phase: "setting-up" | "running",
  call: Call,
  patienceMs: number,
  work: (call: Call) => Promise<T> | T,
): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  let expire = (): void => {};
  const expired = new Promise<never>((_, reject) => {
    expire = () => reject(new EngineFailure("hung", phase === "running" ? "it ignored an interrupt" : "it was silent"));
  });
  let programs = 0;
  let over = false;
  function wait(): void {
    clearTimeout(timer);
    if (programs === 0 && !over) timer = setTimeout(expire, patienceMs);
  }
  const alive = (): void => (phase === "running" ? clearTimeout(timer) : wait());
  const noting =
    <Given extends unknown[], Result>(method: (...given: Given) => Result) =>
    (...given: Given): Result => {
      alive();
      return method(...given);
    };
  const watched: Call = {
    signal: call.signal,
    stdout: noting((text) => call.stdout(text)),
    stderr: noting((text) => call.stderr(text)),
    log: noting((level, text) => call.log(level, text)),
    async exec(program) {
      programs += 1;
      clearTimeout(timer);
      try {
        return await call.exec(program);
      } finally {
        programs -= 1;
        if (phase !== "running" || call.signal.aborted) wait();
      }
    },
  };
  if (phase !== "running") wait();
  else call.signal.addEventListener("abort", wait, { once: true });
  try {
    return await Promise.race([work(watched), expired]);
  } finally {
    over = true;
    clearTimeout(timer);
    call.signal.removeEventListener("abort", wait);
  }
}

/**
 * One command from `init` to `shutdown`. It gives an exit code that the engine vouched for, or throws an
 * `EngineFailure`. The command's result stands when only `shutdown` fails.
 */
export async function runCommand(engine: Engine, request: RunRequest, call: Call, patienceMs: number): Promise<number> {
  const { meta, workingDir, env } = request;
  // Standard output is the binary's alone, since it is parsed.
  const aside: Call = { ...call, stdout: (text) => call.stderr(text) };
  const setUp = (method: "init" | "shutdown"): Promise<void> =>
    watch("setting-up", aside, patienceMs, (watched) => engine[method]?.({ meta, workingDir, env }, watched));
  await setUp("init").catch((error: unknown) => Promise.reject(EngineFailure.from(error, "init-failed")));
  let failure: EngineFailure | undefined;
  try {
    // The engine is not asked, so this much is known: the command did not succeed.
    if (call.signal.aborted) return await call.stderr("Interrupted before the command began.\n").then(() => 1);
    return checkExitCode(await watch("running", call, patienceMs, (watched) => engine.run(request, watched)));
  } catch (error) {
    failure = EngineFailure.from(error, "crashed");
    throw failure;
  } finally {
    if (failure?.failure !== "hung") {
      await setUp("shutdown").catch((error: unknown) => {
        if (failure === undefined)
          call.log("warn", `Its shutdown failed. ${EngineFailure.from(error, "crashed").message}`);
      });
    }
  }
}
