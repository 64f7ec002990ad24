import { ExplainedFault } from "../faults.ts";

/** Linux refuses to start a program with a variable of twice this. */
export const MAX_SECRET_BYTES = 64 * 1024;

/** `fault` is published. It follows "The secret `NAME`", and names neither the value nor where it is kept. */
export type Lookup = { value: string } | { fault: string };

export const TOO_LARGE = { fault: `is larger than ${MAX_SECRET_BYTES / 1024} KiB` };

/** Vault is down, sealed or slow, so another attempt may work. */
export class SecretsUnreachable extends ExplainedFault {
  override readonly name = "SecretsUnreachable";

  constructor(what: string) {
    super(
      `Secrets cannot be read, because Vault ${what}.`,
      "Ask the operator to check Vault and the worker's `VAULT_ADDR`.",
    );
  }
}
