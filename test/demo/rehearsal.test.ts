import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { newcomer, register } from "../server/setup/newcomer.ts";
import { freePort, Program, until } from "../support/installation.mjs";

test("the demo's small stand-in has all that setup, start, doctor and a pull request need", async () => {
  const { PATH, NODE_OPTIONS } = process.env;
  const demo = await new Program(["demo", "--stand-in"], { PATH, NODE_OPTIONS }, "Ctrl-C stops it").start();
  onTestFinished(() => demo.end());
  const github = new URL(/is at (\S+),/.exec(demo.output)[1]);
  const post = (path, fields = {}) =>
    fetch(new URL(path, github), {
      method: "POST",
      headers: { origin: github.origin },
      body: new URLSearchParams(fields),
    }).then((response) => response.text());
  const page = () => fetch(new URL("/acme/infra/pull/1", github)).then((response) => response.text());
  const shows = (text) => until(`the pull request shows ${text}`, async () => (await page()).includes(text), 120_000);

  const { cwd, directory, planlock } = await newcomer();
  await writeFile(join(cwd, "operator.yml"), "sandbox: none\n");
  const addresses = { GHE_HOST: github.host, GHE_PROTOCOL: "http" };
  const setup = planlock(["setup"], { ...addresses, PLANLOCK_DATA_DIR: directory, PLANLOCK_CONFIG: "operator.yml" });
  await fetch(await register(await setup.page(), { url: `http://127.0.0.1:${await freePort()}` }));
  await post(await setup.sees(/http\S+installations\/new/));
  await post("/acme/infra/settings/branches", {
    checks: "planlock/plan, planlock/apply",
    source: "app",
    everyone: "on",
  });
  const started = planlock(["start"]);
  await started.sees(/is taking runs/);

  await post("/pulls/zone");
  await shows("1 stack blocked");
  await post("/acme/infra/pull/1", { act: "comment", login: "maintainer", body: "/planlock help" });
  await shows("planlock:answer");
  const findings = JSON.parse((await planlock(["doctor", "--json"]).child).stdout);
  expect(findings.filter(({ status }) => status !== "passed").map(({ area }) => area)).toEqual(["sandbox"]);
  started.child.kill("SIGINT");
  expect((await started.child).stdout).not.toMatch(/"level":[56]0/);
});
