import { z } from "zod";

const Headers = z.record(z.string(), z.unknown());
const Failure = z.object({
  status: z.number().optional(),
  message: z.string(),
  response: z.object({ headers: Headers.optional() }).optional(),
  /** GraphQL answers 200 with these instead. */
  errors: z
    .array(z.object({ type: z.string().optional() }))
    .optional()
    .catch(undefined),
  headers: Headers.optional(),
});

const UNSTATED_WAIT_MS = 60_000;

/** GitHub has asked for no more requests for now. */
export class GitHubPaused extends Error {
  readonly waitMs: number;

  constructor(waitMs: number) {
    super(`GitHub asked for a pause, which has ${Math.ceil(waitMs / 1000)} s to go.`);
    this.waitMs = waitMs;
  }
}

export function statusOf(error: unknown): number | undefined {
  return Failure.safeParse(error).data?.status;
}

/** As GitHub's docs ask: `retry-after`, else the reset time of an exhausted limit, else a minute. */
export function requestedWait(error: unknown, now: number): number | undefined {
  const failure = Failure.safeParse(error).data;
  if (failure === undefined) return undefined;
  const headers = failure.response?.headers ?? failure.headers ?? {};
  const retryAfter = Number(headers["retry-after"] ?? NaN);
  if (Number.isFinite(retryAfter)) return Math.max(retryAfter, 1) * 1000;
  const limited = failure.status === 429 || failure.errors?.some(({ type }) => type === "RATE_LIMITED") === true;
  if (!limited && failure.status !== 403) return undefined;
  const reset = Number(headers["x-ratelimit-reset"] ?? NaN);
  if (headers["x-ratelimit-remaining"] === "0" && Number.isFinite(reset)) return Math.max(reset * 1000 - now, 0) + 1000;
  // Only its message tells a secondary limit's 403 from a missing permission's.
  return limited || /rate limit/i.test(failure.message) ? UNSTATED_WAIT_MS : undefined;
}

/** For things whose absence is an answer. */
export async function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (statusOf(error) === 404) return undefined;
    throw error;
  }
}
