/** Each completes "The engine ...". They are published, which nothing that an engine says ever is. */
export const FAILURES = {
  "not-started": "could not be started",
  printed: "printed something other than its handshake",
  "init-failed": "failed to initialise",
  crashed: "crashed",
  hung: "stopped answering",
  "no-exit-code": "ended without an exit code",
};
export type Failure = keyof typeof FAILURES;

export function isFailure(word: string): word is Failure {
  return Object.hasOwn(FAILURES, word);
}

/** Whatever the binary did, if it ran at all, is not known. */
export class EngineFailure extends Error {
  override readonly name = "EngineFailure";
  readonly failure: Failure;
  readonly detail: string;

  constructor(failure: Failure, detail: string) {
    super(`The engine ${FAILURES[failure]}: ${detail}`);
    this.failure = failure;
    this.detail = detail;
  }

  static from(error: unknown, otherwise: Failure): EngineFailure {
    if (error instanceof EngineFailure) return error;
    return new EngineFailure(otherwise, error instanceof Error ? error.message : String(error));
  }
}

/** A process can give no other code. 256 would pass for success. */
export function checkExitCode(code: unknown): number {
  if (typeof code === "number" && Number.isInteger(code) && code >= 0 && code <= 255) return code;
  throw new EngineFailure("no-exit-code", `it gave ${typeof code === "number" ? code : typeof code}, not 0 to 255`);
}
