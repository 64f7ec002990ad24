import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Hono } from "hono";
import { appGrants } from "../../../src/config/manifest.ts";
import { examineLive } from "../../../src/server/doctor/live/examine.ts";
import { startStandIn, type StandIn } from "../../support/github/stand-in.ts";

/** A stand-in with acme/scratch and no server, and the settings of an operator who has a token for it. */
export async function scratchWorld(onFinished: (end: () => Promise<void>) => void, options = {}) {
  const directory = await mkdtemp(join(tmpdir(), "planlock-live-"));
  const github = await startStandIn({ directory, ...appGrants(), ...options });
  onFinished(async () => {
    await github.stop();
    await rm(directory, { recursive: true, force: true, maxRetries: 5 });
  });
  const repo = await github.createRepository({ owner: "acme", name: "scratch", files: { "README.md": "" } });
  repo.setRole("olga", "maintain");
  const env = {
    ...github.environment,
    REDIS_URL: "redis://127.0.0.1:1",
    PLANLOCK_KEY: "0123456789abcdef".repeat(4),
    GH_TOKEN: github.userToken("olga", repo),
  };
  /** The findings by id. */
  const examine = async (waitMs: number): Promise<Record<string, any>> => {
    const report = await examineLive(env, "acme/scratch", { waitMs });
    if (!report.ok) throw new Error(report.problems[0]?.summary);
    return Object.fromEntries(report.value.map((finding) => [finding.id, finding]));
  };
  return { github, repo, env, directory, examine };
}

export function having(findings: Record<string, any>, ...statuses: string[]): Record<string, string> {
  const chosen = Object.values(findings).filter(({ status }) => statuses.includes(status));
  return Object.fromEntries(chosen.map(({ id, seen }) => [id, seen]));
}

export interface Tampering {
  /** For the method and the path, with its query. */
  on: RegExp;
  request?: (request: { headers: Headers; body: any }) => void;
  reply?: (reply: { status: number; headers: Headers; body: any }) => void;
}

/** Stands between the doctor and the stand-in's API, for behaviour that GitHub is not known to have. */
export function tamper(github: StandIn, { on, request: changeRequest, reply: changeReply }: Tampering): void {
  const between = new Hono().all("/api/*", async (context) => {
    const { method, url, raw } = context.req;
    const subject = `${method} ${decodeURIComponent(url.replace(/^.*?\/api(\/v3)?/, ""))}`;
    if (raw.headers.has("x-tampered") || !on.test(subject)) return context.notFound();
    const request = { headers: new Headers(raw.headers), body: JSON.parse((await raw.clone().text()) || "null") };
    request.headers.set("x-tampered", "1");
    request.headers.delete("content-length");
    changeRequest?.(request);
    const body = request.body === null ? undefined : JSON.stringify(request.body);
    const response = await fetch(url, { method, headers: request.headers, body });
    // A delivery's id does not fit a double.
    const text = (await response.text()).replace(/"id":(\d{17,})/g, '"id":"big$1"');
    const reply = { status: response.status, headers: new Headers(response.headers), body: JSON.parse(text || "null") };
    reply.headers.delete("content-length");
    if (reply.body !== null || reply.status === 304) changeReply?.(reply);
    const json = reply.body === null ? null : JSON.stringify(reply.body).replace(/"big(\d+)"/g, "$1");
    return new Response(json, reply);
  });
  github.mount(between);
}
