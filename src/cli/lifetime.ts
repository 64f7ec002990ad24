import { pino, type Logger } from "pino";

/** A terminal and npm both pass on one Ctrl-C, so a second signal this soon is the same one. */
const ECHO_MS = 500;

export function createLog(name: string): Logger {
  const level = process.env.LOG_LEVEL?.trim().toLowerCase() || "info";
  const levels = [...Object.keys(pino.levels.values), "silent"];
  if (!levels.includes(level)) throw new Error(`\`LOG_LEVEL\` is not valid. Set it to one of ${levels.join(", ")}.`);
  return pino({ name, level });
}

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
