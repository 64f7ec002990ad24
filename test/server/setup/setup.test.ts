import { copyFile, lstat, mkdir, readdir, readFile, stat, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serverSettings } from "../../../src/config/environment/server-settings.ts";
import { postForm } from "../../demo/github/manifest-client.ts";
import { CLI } from "../../support/installation.mjs";
import { newcomer, register } from "./newcomer.ts";

const KEY = "ab".repeat(32);
const modeOf = async (file: string) => (await stat(file)).mode & 0o777;

test("it fills in a file that has other settings, through a link, and keeps every line of it", async () => {
  const { cwd, directory, setup, settings } = await newcomer();
  const real = join(directory, "planlock.env");
  const example = (await readFile(".env.example", "utf8")).replace("PLANLOCK_KEY=", `PLANLOCK_KEY=${KEY}`);
  const before = `\uFEFF${example}OTHER="a # b"`.replaceAll("\n", "\r\n");
  await writeFile(real, before, { mode: 0o644 });
  await symlink(real, join(cwd, ".env"));

  const run = setup();
  const page = await run.page();
  const back = await register(page, { org: "", url: "http://localhost:4567/" });
  const [first, reloaded] = await Promise.all([fetch(back), fetch(back).catch(() => undefined)]);
  expect([first.status, reloaded?.status ?? 200]).toEqual([200, 200]);
  const { exitCode, all } = await run.child;
  expect(exitCode).toBe(0);
  await expect(fetch(page)).rejects.toThrow("fetch failed");

  const saved = await settings();
  expect(saved).toMatchObject({
    PLANLOCK_KEY: KEY,
    OTHER: "a # b",
    PLANLOCK_URL: "http://localhost:4567",
    PORT: "4567",
  });
  const lines = (await readFile(real, "utf8")).split("\r\n");
  expect(before.split("\r\n").filter((line) => !lines.includes(line))).toEqual(["APP_ID=", "WEBHOOK_SECRET="]);
  expect((await lstat(join(cwd, ".env"))).isSymbolicLink()).toBe(true);
  expect([await modeOf(real), await modeOf(join(cwd, "private-key.pem"))]).toEqual([0o600, 0o600]);
  expect((await readdir(directory)).toSorted()).toEqual(["github", "home", "planlock.env"]);
  for (const secret of [KEY, saved.WEBHOOK_SECRET, saved.GITHUB_CLIENT_SECRET, "BEGIN"])
    expect(all).not.toContain(secret);

  const again = await setup().child;
  expect([again.exitCode, again.stderr]).toEqual([1, expect.stringContaining("never replaces: `APP_ID`")]);
  expect(await settings()).toEqual(saved);
});

test("the page answers only to its own address, and a failed exchange can be repeated", async () => {
  const { github, cwd, setup, settings } = await newcomer();
  await writeFile(join(cwd, "private-key.pem"), "another App's");
  const run = setup();
  const page = await run.page();
  const refused = await postForm(page, { url: "https://example.com/path", org: "<b>" });
  expect([refused.status, await refused.text()]).toEqual([422, expect.stringMatching(/not valid[^]*&lt;b&gt;/)]);

  const back = await register(page);
  for (const path of ["/", `/${"0".repeat(32)}`, `/registered?code=${back.searchParams.get("code")}&state=other`])
    expect((await fetch(new URL(path, page))).status).toBe(404);
  expect(github.traffic).toEqual([]);

  github.fault = () => ({ status: 502 });
  expect(await (await fetch(back)).text()).toContain("GitHub answered 502");
  github.fault = undefined;
  expect(await (await fetch(back)).text()).toContain("/github-apps/planlock-acme/installations/new");
  expect((await run.child).exitCode).toBe(0);
  expect(await readFile(join(cwd, "private-key.pem"), "utf8")).toBe("another App's");
  expect(await readFile(join(cwd, (await settings()).PRIVATE_KEY_PATH), "utf8")).toContain("BEGIN RSA PRIVATE KEY");
});

test("a set-up that was stopped writes nothing, and `--code` finishes it", async () => {
  const { cwd, setup, settings } = await newcomer();
  const run = setup();
  const back = await register(await run.page(), { url: "https://planlock.invalid", webhookUrl: "http://127.0.0.1:1" });
  run.child.kill("SIGINT");
  expect([(await run.child).exitCode, await readdir(cwd)]).toEqual([1, []]);
  expect((await setup(["--code", back.href]).child).exitCode).toBe(0);
  expect(await settings()).toMatchObject({
    PLANLOCK_URL: "https://planlock.invalid",
    PLANLOCK_KEY: expect.stringMatching(/^[\da-f]{64}$/),
  });
  expect((await setup(["--code", back.href, "--file", "second"]).child).stderr).toContain("it was used");
});

test("when the file gains another App meanwhile, both Apps' credentials survive", async () => {
  const { cwd, setup, settings } = await newcomer();
  const run = setup();
  const back = await register(await run.page());
  await writeFile(join(cwd, ".env"), "APP_ID=7\n");
  expect((await fetch(back)).status).toBe(500);
  const { exitCode, stderr } = await run.child;
  const spare = /kept in `.*\/(.*?)`/.exec(stderr)![1];
  expect([exitCode, await settings(), await modeOf(join(cwd, spare))]).toEqual([1, { APP_ID: "7" }, 0o600]);
  const rescued = serverSettings({
    ...(await settings(spare)),
    DATABASE_URL: "file:database",
    REDIS_URL: "redis://localhost",
  });
  expect(rescued).toMatchObject({ ok: true, value: { console: { url: "http://localhost:3000" } } });
});

test("what would go wrong later is refused before there is a page", async () => {
  const { cwd, setup } = await newcomer();
  await mkdir(join(cwd, "folder"));
  await writeFile(join(cwd, "utf16"), Buffer.from("\uFEFFPORT=1", "utf16le"));
  await writeFile(join(cwd, "elsewhere"), "GHE_HOST=127.0.0.1:1\n");
  const cases: [string[], object, string][] = [
    [["--url", "http://localhost:3000"], { GHE_HOST: "github.invalid" }, "GitHub cannot send webhooks to"],
    [["--url", "https://a.invalid"], { PLANLOCK_URL: "https://b.invalid" }, "is already `https://b.invalid`"],
    [["--org", "acme/infra"], {}, "not an organisation's name"],
    [["--file", "missing/.env"], {}, "cannot be written"],
    [["--file", "folder"], {}, "cannot be read"],
    [["--file", "utf16"], {}, "not UTF-8"],
    [["--file", "elsewhere"], {}, "`GHE_HOST` already has another value"],
    [[], { PLANLOCK_KEY: "short" }, "`PLANLOCK_KEY` is not valid"],
  ];
  for (const [args, env, reason] of cases)
    expect(await setup(args, env).child).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(reason) });
});

test.runIf(process.platform === "linux")("at a terminal, `start` with no settings offers set-up", async () => {
  const { github, cwd, launch, settings } = await newcomer();
  await copyFile(".env.example", join(cwd, ".env"));
  const { GHE_HOST, GHE_PROTOCOL } = github.environment;
  const env = { GHE_HOST, GHE_PROTOCOL, NODE: process.execPath, CLI };
  const run = launch("script", ["--quiet", "--return", "--command", 'exec "$NODE" "$CLI" start', "/dev/null"], env);
  await run.sees(/Register a GitHub App now\?/);
  run.child.stdin.write("\n");
  await fetch(await register(await run.page()));
  await run.sees(/Press Enter once the App is installed/);
  run.child.stdin.write("\x03");
  expect((await run.child).exitCode).toBe(1);
  expect(await settings()).toMatchObject({ GHE_HOST, APP_ID: expect.stringMatching(/^\d+$/) });
});
