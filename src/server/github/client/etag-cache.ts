import { LRUCache } from "lru-cache";

const MAX_BYTES = 32 * 1024 * 1024;
export const PAGE_SIZE = 100;

export interface Reply {
  data: unknown;
  headers: { link?: string; etag?: string };
}

/**
 * The latest answers to reads, with their ETags. GitHub is still asked every time, so nothing here is ever stale; but
 * a 304 does not count toward its rate limit, and most of what a reconcile reads has not changed.
 */
export class EtagCache extends LRUCache<string, { etag: string; json: string }> {
  constructor() {
    super({ maxSize: MAX_BYTES, sizeCalculation: ({ json }) => json.length });
  }

  /** A full page is not kept: it stays the same when a next page appears, and a 304 would then hide that page. */
  remember(key: string, { data, headers: { etag, link } }: Reply): void {
    const isFullPage = link !== undefined || (Array.isArray(data) && data.length >= PAGE_SIZE);
    if (etag === undefined || isFullPage) this.delete(key);
    else this.set(key, { etag, json: JSON.stringify(data) });
  }
}
