import { z } from "zod";
import type { Problem } from "../../../domain/text/problem.ts";
import { code, messageOf, shorten } from "../../../domain/text/text.ts";
import { statusOf, unless } from "./failures.ts";

const Forbidden = z.object({ errors: z.array(z.object({ type: z.literal("FORBIDDEN") })).min(1) });

/** Whether GitHub will not show something to the App, as against failing to for now. */
export function isRefusal(error: unknown): boolean {
  const status = statusOf(error);
  return status === 403 || status === 404 || Forbidden.safeParse(error).success;
}

/** `what` completes "GitHub does not show". */
export function refusalProblem(what: string, permission: string, reason: string): Problem {
  const said = shorten(reason.replace(/ - https?:\S+$/, ""), 200);
  return {
    summary: `GitHub does not show ${what} to the App: ${code(said)}.`,
    remedy: `An operator must grant it ${code(permission)}. \`planlock doctor\` says where.`,
  };
}

/**
 * For a read that only an apply depends on: a refusal is added to `problems`, and blocks the apply but not the
 * reconcile.
 */
export async function unlessRefused<T>(
  request: Promise<T>,
  what: string,
  permission: string,
  problems: Problem[],
): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    problems.push(refusalProblem(what, permission, messageOf(error)));
    return undefined;
  }
}

/** For a read whose refusal only leaves the answer unknown. */
export function ifShown<T>(request: Promise<T>): Promise<T | undefined> {
  return unless(isRefusal, request);
}
