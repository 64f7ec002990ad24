import type { z } from "zod";
import { parseExactJson } from "../drivers/plan/exact-json.ts";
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
  request: { token?: string; body?: object },
  signal?: AbortSignal,
): Promise<Reply> {
  const headers = new Headers({ "X-Vault-Request": "true" });
  if (server.namespace !== undefined) headers.set("X-Vault-Namespace", server.namespace);
  if (request.token !== undefined) headers.set("X-Vault-Token", request.token);
  const timeout = AbortSignal.timeout(server.timeoutMs);
  let reply: Reply;
  try {
    const response = await fetch(server.api + path.split("/").map(encodeURIComponent).join("/"), {
      ...(request.body && { method: "POST", body: JSON.stringify(request.body) }),
      headers,
      redirect: "manual",
      signal: signal === undefined ? timeout : AbortSignal.any([signal, timeout]),
    });
    reply = { status: response.status, text: await textOf(response) };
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

async function textOf({ body }: Response): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    if (!(chunk instanceof Uint8Array) || (size += chunk.length) > MAX_REPLY_BYTES) return "";
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

/** A parser's error would quote the text. */
export function parseReply<T>(schema: z.ZodType<T>, text: string): T | undefined {
  try {
    return schema.parse(parseExactJson(text, (digits) => digits));
  } catch {
    return undefined;
  }
}
