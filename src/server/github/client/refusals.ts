import { z } from "zod";
import type { Problem } from "../../../domain/text/problem.ts";
import { code, messageOf, shorten } from "../../../domain/text/text.ts";
import { statusOf } from "./failures.ts";

const Forbidden = z.object({ errors: z.array(z.object({ type: z.literal("FORBIDDEN") })).min(1) });

/** Whether GitHub will not show something to the App, as against failing to for now. */
export function isRefusal(error: unknown): boolean {
  const status = statusOf(error);
  return status === 403 || status === 404 || Forbidden.safeParse(error).success;
}

/**
 * For a read that only an apply depends on, so that its refusal blocks the apply and not the whole pass. The refusal
 * is added to `problems`. `what` completes "GitHub does not show".
 */
export async function unlessRefused<T>(
  request: Promise<T>,
  what: string,
  permission: string,
  ...problems: Problem[][]
): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const said = shorten(messageOf(error).replace(/ - https?:\S+$/, ""), 200);
    const summary = `GitHub does not show ${what} to the App: ${code(said)}.`;
    const remedy = `An operator must grant it ${code(permission)}. \`planlock doctor\` says where.`;
    for (const list of problems) list.push({ summary, remedy });
    return undefined;
  }
}
