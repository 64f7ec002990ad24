import type { Problem } from "../../src/core/problem.ts";

/** Linux refuses to start a program with a variable of twice this. */
export const MAX_SECRET_BYTES = 64 * 1024;

/** `fault` is published. It follows "The secret `NAME`", and names neither the value nor where it is kept. */
export type Lookup = { value: string } | { fault: string };

export const TOO_LARGE = { fault: `is larger than ${MAX_SECRET_BYTES / 1024} KiB` };

/** Vault is down, sealed or slow, so another attempt may work. */
export class SecretsUnreachable extends Error {
  readonly problem: Problem;

  constructor(what: string) {
    const summary = `Secrets cannot be read, because Vault ${what}.`;
    super(summary);
    this.name = "SecretsUnreachable";
    this.problem = { summary, remedy: "Ask the operator to check Vault and the worker's `VAULT_ADDR`." };
  }
}
