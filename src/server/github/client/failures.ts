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
/** GitHub sends both [R yanyongyu/githubkit#271]. */
const LIMIT_TYPES = new Set<string | undefined>(["RATE_LIMITED", "RATE_LIMIT"]);
/** A query that timed out has an error with no type. */
const TRANSIENT_TYPES = new Set([undefined, "INTERNAL", "SERVICE_UNAVAILABLE"]);

/** GitHub has asked for no more requests for now. */
export class GitHubPaused extends Error {
  readonly waitMs: number;

  constructor(waitMs: number) {
    super(`GitHub asked for a pause, which has ${Math.ceil(waitMs / 1000)} s to go.`);
    this.waitMs = waitMs;
  }
}

/** GitHub's reads have not caught up with something that it has said. It is no fault: the caller reads again soon. */
export class GitHubLagging extends Error {
  constructor() {
    super("GitHub's reads are behind its webhooks.");
  }
}

/** An answer that is not what its route promises, such as half a body or a proxy's page. */
export class UnreadableReply extends Error {
  constructor(request: string, cause: z.ZodError) {
    const { path, message } = cause.issues[0] ?? { path: [], message: "" };
    const where = path.length > 0 ? ` at \`${path.join(".")}\`` : "";
    super(`GitHub's answer to ${request} could not be read${where}: ${message}`, { cause });
  }
}

export function statusOf(error: unknown): number | undefined {
  return Failure.safeParse(error).data?.status;
}

/** Whether the same request may well work a moment later. Octokit reports a broken connection as a 500. */
export function isTransient(error: unknown): boolean {
  if (error instanceof UnreadableReply) return true;
  const { status = 0, errors = [] } = Failure.safeParse(error).data ?? {};
  return status >= 500 || status === 408 || errors.some(({ type }) => TRANSIENT_TYPES.has(type));
}

/**
 * As GitHub's docs ask: `retry-after`, else the reset time of an exhausted limit, else a minute, and `growing` while
 * a secondary limit repeats [D rest/using-the-rest-api/rate-limits-for-the-rest-api.md].
 */
export function requestedWait(error: unknown, now: number): { ms: number; growing: boolean } | undefined {
  const failure = Failure.safeParse(error).data;
  if (failure === undefined) return undefined;
  const headers = failure.response?.headers ?? failure.headers ?? {};
  const limited = failure.status === 429 || failure.errors?.some(({ type }) => LIMIT_TYPES.has(type)) === true;
  const mayBeLimit = limited || failure.status === 403;
  const reset = Number(headers["x-ratelimit-reset"] ?? NaN);
  const exhausted = headers["x-ratelimit-remaining"] === "0" && Number.isFinite(reset);
  const retryAfter = Number(headers["retry-after"] ?? NaN);
  if (Number.isFinite(retryAfter)) return { ms: Math.max(retryAfter, 1) * 1000, growing: mayBeLimit && !exhausted };
  if (mayBeLimit && exhausted) return { ms: Math.max(reset * 1000 - now, 0) + 1000, growing: false };
  // Only its message tells a secondary limit's 403 from a missing permission's.
  const isSecondary =
    (mayBeLimit || failure.errors !== undefined) && /rate limit|abuse detection/i.test(failure.message);
  return limited || isSecondary ? { ms: UNSTATED_WAIT_MS, growing: true } : undefined;
}

/** Undefined for a failure that is itself an answer. */
export function unless<T>(isAnswer: (error: unknown) => boolean, request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => (isAnswer(error) ? undefined : Promise.reject(error)));
}

export function unlessStatus<T>(statuses: readonly number[], request: Promise<T>): Promise<T | undefined> {
  return unless((error) => statuses.includes(statusOf(error) ?? 0), request);
}

export function unlessMissing<T>(request: Promise<T>): Promise<T | undefined> {
  return unlessStatus([404], request);
}
