import { createPrivateKey } from "node:crypto";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Webhooks } from "@octokit/webhooks";
import { SignJWT } from "jose";
import { expect, onTestFinished, test } from "vitest";
import { startStandIn } from "../../support/github/stand-in.ts";
import { schemaViolations } from "../../support/github-schemas.ts";
import { convert, createApp, MANIFEST, postForm } from "./manifest-client.ts";
import { INFRA, listen, scratchDirectory, startWorld } from "./world.ts";

async function withoutApp() {
  const github = await startStandIn({ directory: join(await scratchDirectory(), "github"), rateLimits: false });
  onTestFinished(() => github.stop());
  const repo = await github.createRepository({ owner: "acme", name: "infra", files: { "main.tf": "" } });
  const asApp = async ({ id, pem }, path: string, method = "GET") => {
    const claims = new SignJWT({ iss: String(id) }).setProtectedHeader({ alg: "RS256" });
    const jwt = await claims.setIssuedAt().setExpirationTime("5m").sign(createPrivateKey(pem));
    return fetch(`${github.url}/api/v3${path}`, { method, headers: { authorization: `Bearer ${jwt}` } });
  };
  return { github, repo, asApp, action: `${github.url}/organizations/acme/settings/apps/new` };
}

test("an App from a manifest has its own key, secret, address and grants, and nothing until it is installed", async () => {
  const { github, repo, asApp, action } = await withoutApp();
  const heard: { body: string; signature: string }[] = [];
  const hook = await listen((request, response) => {
    const signature = String(request.headers["x-hub-signature-256"]);
    void text(request).then((body) => response.end(String(heard.push({ body, signature }))));
  });
  const pull = await repo.openPull({ branch: "a", files: { "a.tf": "" } });
  await pull.comment("author", "People can work before there is an App.");

  const back = await createApp(`${action}?state=s%26t`, { ...MANIFEST, hook_attributes: { url: hook } });
  expect([back.pathname, back.searchParams.get("state")]).toEqual(["/back", "s&t"]);
  const app = await (await convert(github, back)).json();
  expect((await convert(github, back)).status).toBe(404);
  expect(app).toMatchObject({ slug: "planlock-for-acme", owner: { login: "acme", type: "Organization" } });
  expect(github.callbackUrls).toEqual(MANIFEST.callback_urls);

  const mint = () => asApp(app, `/app/installations/${repo.installationId}/access_tokens`, "POST");
  await pull.editTitle("Unheard");
  expect([await (await asApp(app, "/app/installations")).json(), (await mint()).status, heard]).toEqual([[], 404, []]);

  await postForm(`${app.html_url}/installations/new`);
  expect((await (await mint()).json()).permissions).toEqual({ ...MANIFEST.default_permissions, metadata: "read" });
  await pull.comment("author", "It does not subscribe to comments.");
  await pull.editTitle("Heard");
  expect(heard.map(({ body }) => JSON.parse(body).pull_request.title)).toEqual(["Heard"]);
  expect(await new Webhooks({ secret: app.webhook_secret }).verify(heard[0].body, heard[0].signature)).toBe(true);

  const next = await (await convert(github, await createApp(`${github.url}/settings/apps/new`))).json();
  expect((await asApp(app, "/app")).status).toBe(401);
  await postForm(`${next.html_url}/installations/new`);
  const [personal, ...others] = await (await asApp(next, "/app/installations")).json();
  expect([personal.target_type, personal.permissions.members, others]).toEqual(["User", undefined, []]);
  expect([...github.violations, ...schemaViolations(github)]).toEqual([]);
});

test.each([
  [{ url: undefined }, "url"],
  [{ hook_url: "http://127.0.0.1:1" }, "hook_url"],
  [{ hook_attributes: { url: "https://planlock.invalid/hook" } }, "this machine only"],
  [{ default_events: ["issue_comment"] }, "issues:read"],
])("a manifest with %j is refused", async (change, reason) => {
  const { action } = await withoutApp();
  const response = await postForm(action, { manifest: JSON.stringify({ ...MANIFEST, ...change }), name: "A" });
  expect([response.status, await response.text()]).toEqual([422, expect.stringContaining(reason)]);
});

test("a rule saved on the settings page stops a merge, and so does a ruleset that names another App", async () => {
  const { github, repo, octokit } = await startWorld();
  const pull = await repo.openPull({ branch: "a", files: { "a.tf": "" } });
  await postForm(`${github.url}/acme/infra/settings/branches`, { checks: "one, two", source: "app" });
  const pass = (name) => octokit.rest.checks.create({ ...INFRA, name, head_sha: pull.head, conclusion: "success" });
  await pass("one");
  await expect(pull.merge()).rejects.toThrow("satisfied: two is missing.");
  repo.protect("main", { rulesets: [[{ name: "one", appId: 1 }]] });
  await expect(pull.merge()).rejects.toThrow("satisfied: one is missing.");
  repo.protect("main", { rulesets: [[{ name: "one" }]] });
  await pull.merge();
});
