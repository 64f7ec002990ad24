import type { Context } from "hono";
import type { LogFields } from "../../domain/runs/log-fields.ts";

/** What a request was about, for the line that logs its failure. Never its query, which may hold a code to sign in with. */
export function requestFields({ req }: Context): LogFields & { path: string; runId: string | undefined } {
  const [, repository] = /\/repos\/([^/]+\/[^/]+)/.exec(req.path) ?? [];
  const [, pull] = /\/pulls\/(\d+)/.exec(req.path) ?? [];
  const [, runId] = /\/(?:runs|plans)\/([0-9a-f]{12})\b/.exec(req.path) ?? [];
  return { path: req.path, repository, pull: pull === undefined ? undefined : Number(pull), runId };
}

/** Undefined for what is no JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
