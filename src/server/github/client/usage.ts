/** What one answer from GitHub says of an installation's use of the API. */
export interface Usage {
  installationId: number;
  kind: "read" | "write";
  status: number;
  /** Absent where rate limits are turned off, as on many Enterprise Servers. */
  limit: { resource: "core" | "graphql" | "search"; limit: number; remaining: number; resetAt: number } | undefined;
}

/** Planlock's GraphQL requests are all queries. */
export function usageOf(installationId: number, url: string, method: string, { status, headers }: Response): Usage {
  const resource = url.endsWith("/graphql") ? "graphql" : url.includes("/search/issues?") ? "search" : "core";
  const [limit = NaN, remaining = NaN, reset = NaN] = ["limit", "remaining", "reset"].map((name) =>
    Number(headers.get(`x-ratelimit-${name}`) ?? NaN),
  );
  return {
    installationId,
    kind: method === "GET" || resource === "graphql" ? "read" : "write",
    status,
    limit: Number.isFinite(limit + remaining + reset)
      ? { resource, limit, remaining, resetAt: reset * 1000 }
      : undefined,
  };
}
