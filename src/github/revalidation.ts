import { z } from "zod";

const MAX_BYTES = 32 * 1024 * 1024;
const PAGE_SIZE = 100;

export interface Reply {
  data: unknown;
  headers: { link?: string; etag?: string };
}

/** A full page stays the same when a next one appears, and a 304 would then hide that. */
function isLastPage({ data, headers }: Reply): boolean {
  const items = z.array(z.unknown()).safeParse(data).data?.length ?? 0;
  return headers.link === undefined && items < PAGE_SIZE;
}

/**
 * The latest answers to reads, by their ETags. GitHub is still asked every time, so nothing here is ever stale; but
 * a 304 does not count toward its rate limit, and most of what a pass reads has not changed.
 */
export class Revalidation {
  /** Least recently stored first. */
  readonly #answers = new Map<string, { etag: string; json: string }>();
  #bytes = 0;

  recall(key: string): { etag: string; json: string } | undefined {
    return this.#answers.get(key);
  }

  remember(key: string, reply: Reply): void {
    this.#forget(key);
    const { etag } = reply.headers;
    if (etag === undefined || !isLastPage(reply)) return;
    const json = JSON.stringify(reply.data);
    this.#answers.set(key, { etag, json });
    this.#bytes += json.length;
    for (const oldest of this.#answers.keys()) {
      if (this.#bytes <= MAX_BYTES) break;
      this.#forget(oldest);
    }
  }

  #forget(key: string): void {
    this.#bytes -= this.#answers.get(key)?.json.length ?? 0;
    this.#answers.delete(key);
  }
}
