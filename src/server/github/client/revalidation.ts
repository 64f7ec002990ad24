import { BoundedMap } from "../../../domain/collections/bounded-map.ts";

const MAX_BYTES = 32 * 1024 * 1024;
const PAGE_SIZE = 100;

export interface Reply {
  data: unknown;
  headers: { link?: string; etag?: string };
}

/** A full page stays the same when a next one appears, and a 304 would then hide that. */
function isLastPage({ data, headers }: Reply): boolean {
  const items = Array.isArray(data) ? data.length : 0;
  return headers.link === undefined && items < PAGE_SIZE;
}

/**
 * The latest answers to reads, by their ETags. GitHub is still asked every time, so nothing here is ever stale; but
 * a 304 does not count toward its rate limit, and most of what a pass reads has not changed.
 */
export class Revalidation {
  readonly #answers = new BoundedMap<{ etag: string; json: string }>(MAX_BYTES);

  recall(key: string): { etag: string; json: string } | undefined {
    return this.#answers.get(key);
  }

  remember(key: string, reply: Reply): void {
    const { etag } = reply.headers;
    if (etag === undefined || !isLastPage(reply)) return this.#answers.delete(key);
    const json = JSON.stringify(reply.data);
    this.#answers.set(key, { etag, json }, json.length);
  }
}
