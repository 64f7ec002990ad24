/** The exit code after Ctrl-C. */
export const INTERRUPTED = 130;

/** A terminal and npm both pass on one Ctrl-C, so a second signal this soon is the same one. */
const ECHO_MS = 500;

/** Resolves at the first SIGINT or SIGTERM. Later ones call `insist`; none ends the process by itself. */
export function stopRequested(insist: () => void = () => {}): Promise<void> {
  let firstAt: number | undefined;
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM"]) {
      process.on(signal, () => {
        firstAt ??= Date.now();
        if (Date.now() - firstAt > ECHO_MS) insist();
        resolve();
      });
    }
  });
}

/** A client that is still trying to reach an absent Redis would otherwise keep a stopped process alive. */
export function exitSoon(): void {
  setTimeout(() => process.exit(), 500).unref();
}

/** While `run` is under way, SIGINT, SIGTERM and SIGHUP abort its signal and do not end the process. */
export async function withStopSignal<T>(run: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const stopping = new AbortController();
  const stop = (): void => stopping.abort();
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  for (const signal of signals) process.on(signal, stop);
  try {
    return await run(stopping.signal);
  } finally {
    for (const signal of signals) process.off(signal, stop);
  }
}
