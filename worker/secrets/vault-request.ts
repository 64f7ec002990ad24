import type { z } from "zod";
import { parseExactJson } from "../drivers/plan/exact-json.ts";
import { readAtMost, send } from "../network/http.ts";
import { SecretsUnreachable } from "./lookup.ts";
import type { VaultServer } from "./vault-settings.ts";

/** Vault's own limit on an entry is 1 MiB. */
const MAX_REPLY_BYTES = 4 * 1024 * 1024;

export interface Reply {
  status: number;
  /** Empty when it is too long. */
  text: string;
}

/** A redirect is never followed, since the token or the credentials would go with it. */
export async function askVault(
  server: VaultServer,
  path: string,
  { token, body }: { token?: string; body?: object },
  signal?: AbortSignal,
): Promise<Reply> {
  const url = new URL(server.api + path.split("/").map(encodeURIComponent).join("/"));
  const headers = {
    "X-Vault-Request": "true",
    ...(server.namespace !== undefined && { "X-Vault-Namespace": server.namespace }),
    ...(token !== undefined && { "X-Vault-Token": token }),
  };
  const timeout = AbortSignal.timeout(server.timeoutMs);
  let reply: Reply;
  try {
    const response = await send(url, {
      headers,
      json: body,
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    reply = {
      status: response.statusCode ?? 500,
      text: (await readAtMost(response, MAX_REPLY_BYTES))?.toString() ?? "",
    };
    if (reply.status === 407) throw new Error("The proxy refused.");
  } catch {
    signal?.throwIfAborted();
    throw new SecretsUnreachable(timeout.aborted ? "did not answer in time" : "cannot be reached, or is not trusted");
  }
  // 412 is a replica that is behind.
  if (reply.status >= 500 || reply.status === 429 || reply.status === 412) {
    throw new SecretsUnreachable(`is sealed, busy or failing (status ${reply.status})`);
  }
  return reply;
}

/** A parser's error would quote the text. */
export function parseReply<T>(schema: z.ZodType<T>, text: string): T | undefined {
  try {
    return schema.parse(parseExactJson(text, (digits) => digits));
  } catch {
    return undefined;
  }
}
