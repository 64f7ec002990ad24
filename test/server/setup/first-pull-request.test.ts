import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startStateServer } from "../../../src/demo/state-server.ts";
import { launchChromium } from "../../support/browser.ts";
import { freePort } from "../../support/installation.mjs";
import { applied, checks } from "../../support/people.mjs";
import { newRepository, value } from "../../support/repository.mjs";
import { newcomer } from "./newcomer.ts";

test("from nothing to a merged pull request: setup in a browser, start, doctor and the console", async () => {
  const { github, cwd, directory, setup, planlock, settings } = await newcomer();
  const [states, browser, port] = await Promise.all([startStateServer(), launchChromium(), freePort()]);
  onTestFinished(() => states.stop());
  onTestFinished(() => browser.close());
  github.archiveRepositories();
  const e = await newRepository({ github, states }, {}, "infra");
  const pull = await e.open(e.stack("a", value("x", 1)));
  const url = `http://127.0.0.1:${port}`;
  await writeFile(join(cwd, "operator.yml"), process.platform === "linux" ? "" : "sandbox: none\n");

  const run = setup([], { PLANLOCK_DATA_DIR: join(directory, "data"), PLANLOCK_CONFIG: "operator.yml" });
  const page = await browser.newPage();
  const faults: string[] = [];
  page.on("console", (line) => line.type() === "error" && faults.push(line.text()));
  const press = (name: string | RegExp) => page.getByRole("button", { name }).click();
  const setupPage = await run.page();
  await page.goto(setupPage);
  await page.getByLabel("Planlock's address").fill(url);
  await page.getByLabel("Organisation").fill("acme");
  await press("Continue");
  await press(/^Register on/);
  await press("Create GitHub App for acme");
  await page.getByRole("link", { name: "Install it" }).click();
  await press("Install");
  await page.getByText("is installed on acme").waitFor();
  expect([(await run.child).exitCode, faults]).toEqual([0, []]);

  const doctor = () => planlock(["doctor"]).child;
  expect((await doctor()).stdout).toMatch(/FAILED +The private Redis is not running\.\n +→ Run `planlock start`/);
  const started = planlock(["start"]);
  await started.sees(/is taking runs/);
  await checks(pull, "success", "action_required");

  const before = {
    settings: await settings(),
    conversions: github.traffic.filter(({ path }) => /manifests/.test(path)),
  };
  const routes = ["/setup", "/probot", "/probot/setup", "/probot/import", "/registered", new URL(setupPage).pathname];
  for (const path of routes)
    for (const method of ["GET", "POST"])
      expect([path, (await fetch(`${url}${path}?code=1`, { method, redirect: "manual" })).status]).toEqual([path, 404]);
  expect(before).toEqual({
    settings: await settings(),
    conversions: github.traffic.filter(({ path }) => /manifests/.test(path)),
  });

  const unpinned = await doctor();
  expect(unpinned.exitCode).toBe(1);
  await page.goto(/from any source.*\n.* at (\S+)\./.exec(unpinned.stdout)![1]);
  await page.getByLabel("Their source").selectOption({ label: "Planlock acme" });
  await press("Save changes");
  await page.getByText("The rule is saved").waitFor();
  await applied(pull);
  await pull.merge();
  expect(e.deployed("a")).toEqual({ x: 1 });
  expect((await doctor()).stdout).toMatch(/\n\n\d+ passed\.$/);

  await page.goto(`${url}/auth/login`);
  await press("reviewer");
  await page.getByRole("link", { name: /infra/ }).first().waitFor();
  started.child.kill("SIGINT");
  expect((await started.child).exitCode).toBe(0);
});
