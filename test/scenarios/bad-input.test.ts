import { createHmac } from "node:crypto";
import { request } from "node:http";
import MarkdownIt from "markdown-it";
import { describe, expect, onTestFinished, test } from "vitest";
import { Program } from "../support/installation.mjs";
import {
  checks,
  command,
  newRepository,
  resource,
  summary,
  summaryOf,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation();

describe("webhooks", () => {
  const event = JSON.stringify({
    ref: "refs/heads/main",
    before: "a".repeat(40),
    after: "b".repeat(40),
    installation: { id: 1 },
    repository: { id: 1, name: "infra", owner: { login: "acme" }, default_branch: "main", pushed_at: 1_700_000_000 },
  });
  const post = async (body, secret = it.github.environment.WEBHOOK_SECRET, name = "push") => {
    const signature =
      secret === null
        ? {}
        : { "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` };
    const headers = { "x-github-event": name, "x-github-delivery": "1", ...signature };
    return (await fetch(it.github.webhookUrls[0], { method: "POST", body, headers })).status;
  };

  test("need the right signature and a webhook's body", async () => {
    expect(await post(event)).toBe(200);
    expect(await post('{"zen":"Keep it simple."}', undefined, "ping")).toBe(200);
    expect([await post(event, "development"), await post(event, null), await post("")]).toEqual([401, 401, 401]);
    expect([await post("payload=%7B%7D"), await post("{}")]).toEqual([400, 400]);
  });

  test.each(["null", "true", "0", "7", '"text"', '""', "[]", "[{}]", '{"action":{"toString":null}}', "{"])(
    "get a 400 for the signed body %s, whatever their event",
    async (body) => {
      const statuses = await Promise.all(["push", "issue_comment", "ping"].map((name) => post(body, undefined, name)));
      expect([...statuses, await post(body, "development")]).toEqual([400, 400, 400, 401]);
    },
  );

  test("are refused by their length before an oversized body is read", async () => {
    const sent = request(it.github.webhookUrls[0], { method: "POST", headers: { "content-length": 26 * 1024 * 1024 } });
    const status = new Promise((resolve, reject) =>
      sent.on("response", ({ statusCode }) => resolve(statusCode)).on("error", reject),
    );
    sent.write("{");
    expect(await status).toBe(413);
    sent.destroy();
  });
});

test("the workers' and operators' routes need the key", async () => {
  const claim = await fetch(`${it.urls[0]}/internal/v1/runs/claim`, {
    method: "POST",
    body: "{}",
    headers: { authorization: "Bearer wrong" },
  });
  const log = await fetch(`${it.urls[0]}/api/v1/runs/0123456789ab/log`);
  expect([claim.status, log.status, (await fetch(`${it.urls[0]}/nowhere`)).status]).toEqual([401, 401, 404]);
});

test.each(["WEBHOOK_SECRET", "PLANLOCK_KEY", "PRIVATE_KEY", "APP_ID"])(
  "the server refuses to start without %s",
  async (name) => {
    const { exitCode, stderr } = await it.cli(["server"], { ...it.github.environment, PORT: "0", [name]: "" });
    expect([exitCode, stderr]).toEqual([1, expect.stringContaining(`\`${name}\``)]);
  },
);

test("a broken planlock.yml fails the checks with file, line and remedy", async () => {
  const e = await newRepository(it);
  const pull = await e.open({ "planlock.yml": "version: 1\nmax_destory: 3\n", ...e.stack("a", value("x", 1)) });
  await checks(pull, "failure", "failure");
  expect(pull.checks()["planlock/plan"].summary).toMatch(/`planlock\.yml:2`.*Did you mean `max_destroy`\?/);
  expect(await command(pull, "author", "/apply")).toContain("planlock.yml:2");
});

test("while the default branch's planlock.yml is broken, only its repair can merge", async () => {
  const e = await newRepository(it, { "planlock.yml": "max_destroy: [\n" });
  const other = await e.open(e.stack("a", value("x", 1)));
  await checks(other, "failure", "failure");
  const repair = await e.open({ "planlock.yml": "max_destroy: 1\n" });
  await checks(repair, "success", "success");
  await repair.merge();
  await checks(other, "success", "action_required");
  expect(
    repair
      .comments()
      .map(({ body }) => body)
      .join(),
  ).not.toContain("unapplied");
});

test("broken HCL and a merge conflict fail the checks with file, line and remedy", async () => {
  const e = await newRepository(it);
  const broken = await e.open(e.stack("a", 'resource "terraform_data" "x" {\n  input = = 1\n}\n'));
  await checks(broken, "failure", "failure");
  expect(summaryOf(broken)).toContain("`a/main.tf:10`");

  const conflicting = await e.open({ "README.md": "# mine\n" });
  await checks(conflicting, "success", "success");
  await e.repo.commit("main", { "README.md": "# theirs\n" });
  await checks(conflicting, "failure", "failure");
  expect(summaryOf(conflicting)).toMatch(/`README\.md:1`.*conflict/);
});

test("a stack whose state would be left in the throwaway directory is refused", async () => {
  const e = await newRepository(it, { "planlock.yml": "stacks:\n  - path: a\n" });
  const pull = await e.open({ "a/main.tf": value("x", 1) });
  await checks(pull, "failure", "failure");
  expect(summaryOf(pull)).toMatch(/backend/);
});

test("addresses and stack names with pipes, backticks, HTML and mentions stay text", async () => {
  const e = await newRepository(it, { "planlock.yml": "approvals: 0\n" });
  const keys = [
    "a|b",
    "```",
    "</details><img src=x>",
    "@acme/sre",
    "<!-- planlock:summary -->",
    "[x](http://127.0.0.1)",
  ];
  const name = "odd | `name` <b>@acme";
  const pull = await e.open({
    [`${name}/main.tf`]: e.backend("odd") + resource("x", `for_each = toset(${JSON.stringify(keys)})`),
  });
  await checks(pull, "success", "action_required");
  const html = new MarkdownIt({ html: true }).render(await summary(pull, "Ready to apply"));
  expect(html).toContain('<td style="text-align:left"><code>odd | `name` &lt;b&gt;@acme</code></td>');
  expect(html).toContain("terraform_data.x[&quot;&lt;/details&gt;&lt;img src=x&gt;&quot;]");
  expect(html.replace(/<code[^>]*>.*?<\/code>/gs, "")).not.toMatch(/@acme|<img|<a |<b>/);
  expect(await command(pull, "author", `/apply "${name}"`)).toContain("Applied 1 stack");
});

test("a server does no work with a mistyped database or another key, and so breaks nothing", async () => {
  const e = await newRepository(it);
  await checks(await e.open(e.stack("a", value("x", 1))), "success", "action_required");
  const [server] = it.servers;
  await server.end();
  const serverWith = (changed) => new Program(["server"], { ...server.env, ...changed }, "is listening");

  const mistyped = serverWith({ DATABASE_URL: `file:${it.directory}/typo` });
  await expect(mistyped.start()).rejects.toThrow(/keeps its records in .*, and not in .*typo/);

  const stranger = await serverWith({ PLANLOCK_KEY: "0".repeat(64) }).start();
  onTestFinished(() => stranger.end("SIGKILL"));
  await until("it says why", () => stranger.output.includes("No key in PLANLOCK_KEY is the one"));
  expect((await fetch(`${it.urls[0]}/readyz`)).status).toBe(503);
  await stranger.end();

  await server.start();
  await it.serversReady();
  expect((await it.cli(["audit", "verify", e.fullName])).exitCode).toBe(0);
});
