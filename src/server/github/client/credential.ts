import type { ProbotOctokit } from "probot";

export type Octokit = InstanceType<typeof ProbotOctokit>;

/** Until this age, a token that has never worked is taken for not replicated yet, and a new one would be no better. */
export const UNPROVEN_TOKEN_MS = 60_000;
/** One replica may know a token before another does. */
const PROVEN_TOKEN_MS = 5000;
/** Short, because a 403 may also be a permission that the App lacks. */
const PERMISSIONS_MS = 10_000;

/**
 * A client with its token. GitHub answers 401 until it has replicated a new token, and 403 until it has replicated
 * that token's permissions [R octokit/auth-app.js#65, #589].
 */
export class Credential {
  readonly octokit: Octokit;
  readonly #mintedAt: number;
  #proven = false;

  /** Without `mintedAt` the token counts as old, and a refusal is believed at once. */
  constructor(octokit: Octokit, mintedAt = -Infinity) {
    this.octokit = octokit;
    this.#mintedAt = mintedAt;
  }

  accepted(): void {
    this.#proven = true;
  }

  /** The statuses that would say only that the token is too new, in answer to a request that is sent now. */
  earlyRefusals(now: number): number[] {
    const age = now - this.#mintedAt;
    if (this.#proven) return age < PROVEN_TOKEN_MS ? [401] : [];
    return age < PERMISSIONS_MS ? [401, 403] : age < UNPROVEN_TOKEN_MS ? [401] : [];
  }
}
