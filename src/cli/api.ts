import { execa } from "execa";
import { markdownTable } from "markdown-table";
import type { z } from "zod";
import { operatorAccess } from "../config/environment/environment.ts";
import { refusal, type Checked } from "../domain/text/problem.ts";
import { code, messageOf, printable } from "../domain/text/text.ts";
import { operatorToken } from "../config/environment/keyring.ts";
import { ErrorReply, OPERATOR_PATH, RepositoriesReply } from "../protocol/operator-api/replies.ts";
import { printNotes } from "./problems.ts";

/** The operating commands' client. Every `path` is relative to `/api/v1`. */

const TIMEOUT_MS = 60_000;
const MAX_NAMES_SHOWN = 10;

async function request(path: string, init: { method: "POST"; body: string } | undefined): Promise<Checked<Buffer>> {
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
    return refusal(
      `${code(serverUrl)} did not answer: ${messageOf(error instanceof Error ? (error.cause ?? error) : error)}`,
      remedy,
    );
  }
}

function understood<Reply>(schema: z.ZodType<Reply>, body: Checked<Buffer>): Checked<Reply> {
  if (!body.ok) return body;
  try {
    return { ok: true, value: schema.parse(JSON.parse(body.value.toString())) };
  } catch {
    return refusal(
      "The server's answer is not one that this release reads.",
      "Check that `PLANLOCK_URL` names a Planlock server, and run the same version as it does.",
    );
  }
}

export function download(path: string): Promise<Checked<Buffer>> {
  return request(path, undefined);
}

export async function get<Reply>(path: string, schema: z.ZodType<Reply>): Promise<Checked<Reply>> {
  return understood(schema, await download(path));
}

export async function post<Reply>(path: string, body: object, schema: z.ZodType<Reply>): Promise<Checked<Reply>> {
  return understood(schema, await request(path, { method: "POST", body: JSON.stringify(body) }));
}

/** A remote's address may hold a token, so only its last two segments are ever kept. */
async function originName(): Promise<string | undefined> {
  const { failed, stdout } = await execa("git", ["remote", "get-url", "origin"], { reject: false });
  return failed ? undefined : /[/:]([\w-]+\/[\w.-]+?)(?:\.git)?\/*$/.exec(stdout.trim())?.[1];
}

/** Gives `OWNER/REPO`: the one named, else that of the `origin` remote, else the installation's only one. */
export async function chooseRepository(named: string | undefined): Promise<Checked<string>> {
  if (named !== undefined) {
    return /^[\w-]+\/(?!\.\.?$)[\w.-]+$/.test(named)
      ? { ok: true, value: named }
      : refusal(`${code(named)} is not a repository.`, "Write it as `OWNER/REPO`.");
  }
  const [origin, reply] = await Promise.all([originName(), get("/repos", RepositoriesReply)]);
  if (!reply.ok) return reply;
  const names = reply.value.repositories;
  const here = names.find((name) => name.toLowerCase() === origin?.toLowerCase());
  if (here !== undefined) return { ok: true, value: here };
  const [only] = names;
  if (only === undefined) return refusal("Planlock knows no repository yet.", "Install the App on one.");
  if (names.length > 1) {
    const shown = names.slice(0, MAX_NAMES_SHOWN).map(code).join(", ");
    return refusal("It is not clear which repository is meant.", `Name it as \`OWNER/REPO\`, such as ${shown}.`);
  }
  if (origin !== undefined)
    printNotes([{ summary: `Planlock does not know ${code(origin)}, so this is about ${code(only)}.`, remedy: "" }]);
  return { ok: true, value: only };
}

export function printTable(header: string[], rows: string[][]): void {
  process.stdout.write(`${markdownTable([header, ...rows.map((row) => row.map(printable))])}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, undefined, 2)}\n`);
}
