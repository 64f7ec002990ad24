import type { z } from "zod";
import { operatorAccess } from "../../config/environment/environment.ts";
import { operatorToken } from "../../config/environment/keyring.ts";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";
import { parseJson } from "../json.ts";
import { ErrorReply, OPERATOR_PATH } from "../operator-api/replies.ts";

// Requests to a server's operator API, at `PLANLOCK_URL`. Every `path` is relative to `/api/v1`.

const TIMEOUT_MS = 60_000;

export async function request(path: string, init?: { method: "POST"; body: string }): Promise<Checked<Buffer>> {
  const access = operatorAccess(process.env);
  if (!access.ok) return access;
  const { serverUrl, keys } = access.value;
  const remedy = "Set `PLANLOCK_URL` to the address of a running server.";
  try {
    const response = await fetch(serverUrl + OPERATOR_PATH + path, {
      ...init,
      headers: { authorization: `Bearer ${operatorToken(keys)}`, ...(init && { "content-type": "application/json" }) },
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.ok) return { ok: true, value: Buffer.from(await response.arrayBuffer()) };
    const reply = ErrorReply.safeParse(await response.json().catch(() => undefined));
    return reply.success
      ? refusal(reply.data.error, "")
      : refusal(`${code(serverUrl)} answered ${response.status}.`, remedy);
  } catch (error) {
    const cause = messageOf(error instanceof Error ? (error.cause ?? error) : error);
    return refusal(`${code(serverUrl)} did not answer: ${cause}`, remedy);
  }
}

function understood<Reply>(schema: z.ZodType<Reply>, body: Checked<Buffer>): Checked<Reply> {
  if (!body.ok) return body;
  const value = parseJson(schema, body.value.toString());
  if (value !== undefined) return { ok: true, value };
  return refusal(
    "The server's answer is not one that this release reads.",
    "Check that `PLANLOCK_URL` names a Planlock server, and run the same version as it does.",
  );
}

export async function get<Reply>(path: string, schema: z.ZodType<Reply>): Promise<Checked<Reply>> {
  return understood(schema, await request(path));
}

export async function post<Reply>(path: string, body: object, schema: z.ZodType<Reply>): Promise<Checked<Reply>> {
  return understood(schema, await request(path, { method: "POST", body: JSON.stringify(body) }));
}
