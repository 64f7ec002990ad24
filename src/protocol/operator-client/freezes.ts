import { z } from "zod";
import { stackPattern } from "../../config/repository/layer-fields.ts";
import { duration, list } from "../../domain/settings/values.ts";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { type FreezeRequest, FreezesReply } from "../operator-api/freezes.ts";
import { get, post } from "./requests.ts";

export interface FreezeOptions {
  reason?: string;
  for?: string;
  stacks?: string[];
  name?: string;
  lift?: string | true;
  list: boolean;
  by?: string;
}

/** A freeze that an operator set. */
export interface OperatorFreeze {
  name: string;
  reason: string;
  stacks: string[];
  from: number;
  until: number | null;
}

const DEFAULT_NAME = "incident";

const Scope = z.object({ for: duration("365d").optional(), stacks: list(stackPattern).default([]) });

/** A comma separates patterns, unless it is inside a glob's braces or brackets. */
export function splitPatterns(text: string): string[] {
  const parts: string[] = [];
  let [depth, start] = [0, 0];
  for (const { 0: mark, index } of text.matchAll(/[{}[\],]/g)) {
    if (mark !== ",") depth = Math.max(0, depth + ("{[".includes(mark) ? 1 : -1));
    else if (depth === 0) {
      parts.push(text.slice(start, index));
      start = index + 1;
    }
  }
  const patterns = [...parts, text.slice(start)].map((part) => part.trim()).filter(Boolean);
  return patterns.length > 0 ? patterns : [text];
}

/** Null for `--list`. A bare `planlock freeze` is refused, so that nobody takes a listing for a freeze. */
export function requestOf(options: FreezeOptions): Checked<FreezeRequest | null> {
  const { reason, lift, name } = options;
  const by = options.by ?? process.env.USER ?? "operator";
  if ([reason !== undefined, lift !== undefined, options.list].filter(Boolean).length !== 1)
    return refusal("Nothing was frozen or lifted.", "Give one of `--reason TEXT`, `--lift [NAME]` and `--list`.");
  if (reason === undefined) {
    if ((options.for ?? options.stacks ?? name) !== undefined)
      return refusal("`--for`, `--stacks` and `--name` go only with `--reason`.", "A freeze is lifted whole, by name.");
    return {
      ok: true,
      value: lift === undefined ? null : { kind: "lift", by, name: lift === true ? DEFAULT_NAME : lift },
    };
  }
  const scope = Scope.safeParse({ ...options, stacks: options.stacks?.flatMap(splitPatterns) });
  if (!scope.success) {
    const [issue] = scope.error.issues;
    return refusal(`\`--${String(issue?.path[0])}\` is not valid, so nothing was frozen.`, issue?.message ?? "");
  }
  const { stacks, for: forMs = null } = scope.data;
  if (stacks.some((glob) => glob.startsWith("!")))
    return refusal("A freeze takes no `!`, so nothing was frozen.", "Name the stacks that it covers.");
  return { ok: true, value: { kind: "set", by, name: name ?? DEFAULT_NAME, reason, stacks, forMs } };
}

/** Gives the freezes that are on afterwards, and the applies that have started all the same. Null only lists. */
export async function sendRequest(
  repository: string,
  request: FreezeRequest | null,
): Promise<Checked<{ freezes: OperatorFreeze[]; running: string[] }>> {
  const path = `/repos/${repository}/freezes`;
  const reply = await (request === null ? get(path, FreezesReply) : post(path, request, FreezesReply));
  if (!reply.ok) return reply;
  const freezes = reply.value.freezes.flatMap(({ name, reason = "", stacks, when }) =>
    when.kind === "dated" ? { name, reason, stacks, from: when.from, until: when.until } : [],
  );
  return { ok: true, value: { freezes, running: reply.value.running } };
}
