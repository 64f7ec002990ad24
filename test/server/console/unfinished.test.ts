import { expect, test } from "vitest";
import { useBrowser } from "../../support/browser.ts";
import {
  approved,
  checks,
  command,
  createApplyGate,
  newRepository,
  planIdOf,
  resource,
  summary,
  useInstallation,
  value,
} from "../../support/scenario.ts";

const installation = useInstallation({ console: true, env: { PLANLOCK_LEASE_SECONDS: "4" } });
const open = useBrowser(installation);

const FAILING = resource("x", 'provisioner "local-exec" { command = "exit 3" }');
const textOf = async (locator) => (await locator.innerText()).replace(/\s+/g, " ");

test("a failed plan is not counted as nothing, and a failed apply is not shown as none once it is closed", async () => {
  const infra = await newRepository(installation);
  const [home, long] = [`/repos/${infra.fullName}`, "w".repeat(150)];
  const pull = await infra.open({
    ...infra.stack("app", FAILING),
    ...infra.stack(long, resource("x", "input = var.missing")),
  });
  await checks(pull, "failure", "failure");
  const page = await open("author");
  await page.goto(home);
  expect(await textOf(page.locator("tbody"))).toContain("−0 to destroy 1 stack not counted");
  await page.goto(`${home}/pulls/1`);
  expect(await textOf(page.locator("main"))).toContain("undeclared input variable. Fix the error.");
  expect(await page.getByRole("region", { name: "Runs" }).evaluate((runs) => runs.scrollWidth - runs.clientWidth)).toBe(
    0,
  );

  await pull.push(infra.stack(long, value("x", "fixed")));
  await approved(pull);
  const plan = `${home}/plans/${planIdOf(pull, "app")}`;
  await page.goto(plan);
  expect(await textOf(page.locator(".facts"))).toContain("plan reused");
  const reader = await open("reader");
  await reader.goto(plan);
  await reader.getByRole("link", { name: "Its open pull requests" }).click();
  await reader.getByRole("link", { name: "#1" }).waitFor();

  await command(pull, "author", "/apply");
  await pull.close();
  await summary(pull, "stays held");
  await page.goto(`${home}/pulls/1`);
  expect(await textOf(page.locator(".tile.bad"))).toContain("app ✕ Apply failed");
  expect(await textOf(page.locator("main"))).toContain("app stays held: it was applied and not merged.");
  await page.goto(`${home}/inventory`);
  expect(await textOf(page.locator("tbody"))).toContain("#1 orphaned ✕ Apply failed");
});

test("the focus and the graph's scrolling stay while notices, links and runs come and go around them", async () => {
  const infra = await newRepository(installation, { "planlock.yml": "stacks: [{path: app, depends_on: [data]}]\n" });
  const pull = await infra.open({ ...infra.stack("app", FAILING), ...infra.stack("data", value("x", "1")) });
  await checks(pull, "success", "action_required");
  const pages = [await open("author", { viewport: { width: 360, height: 640 } }), await open("author")];
  for (const page of pages) await page.goto(`/repos/${infra.fullName}/pulls/1`);
  const [phone, desk] = pages;
  const run = planIdOf(pull, "app");
  await phone.locator("#graph").evaluate((graph) => (graph.scrollLeft = 100));
  await phone.getByRole("link", { name: run }).focus();
  await desk.getByRole("region", { name: "app", exact: true }).getByRole("link", { name: "Log" }).focus();

  await approved(pull);
  await command(pull, "author", "/apply");
  await checks(pull, "failure", "failure");
  for (const page of pages) await page.getByText("1 stack blocked").waitFor();
  const focused = await Promise.all(pages.map((page) => page.evaluate("document.activeElement.text")));
  expect([focused, await phone.locator("#graph").evaluate((graph) => graph.scrollLeft)]).toEqual([[run, "Log"], 100]);
  const shown = () => desk.evaluate("document.getElementById('view').innerHTML.replace(/<time.*?time>/g, '')");
  const refreshed = await shown();
  await desk.reload();
  expect(await shown()).toBe(refreshed);
});

test("open pages follow an apply whose server hangs, whose pull request is closed and whose worker is killed", async () => {
  const infra = await newRepository(installation);
  const applyGate = await createApplyGate("gate");
  const pull = await infra.open(infra.stack("app", applyGate.code));
  await approved(pull);
  await pull.comment("author", "/apply");
  await applyGate.entered();
  const [overview, run] = [await open("author"), await open("author")];
  await run.clock.install();
  await run.goto(`/repos/${infra.fullName}/pulls/1`);
  await run.getByRole("link", { name: "Live log" }).click();
  await run.getByRole("log").getByText("Provisioning with").waitFor();

  await new Promise((unanswered) => void run.route("**/log?*", unanswered));
  await run.clock.fastForward(31_000);
  await run.getByRole("alert").getByText("this log may be behind").waitFor();
  await run.unrouteAll({ behavior: "ignoreErrors" });

  await pull.close();
  await summary(pull, "waiting for its last run");
  await overview.goto(`/repos/${infra.fullName}/pulls/1`);
  expect(await textOf(overview.getByRole("status"))).toBe("Closed; waiting for its last run to end");
  await installation.workers[0].end("SIGKILL");
  await overview.locator(".tile.bad", { hasText: "Apply outcome unknown" }).waitFor();
  await run.getByRole("status").getByText("Outcome unknown").waitFor();
  await run.getByRole("alert").getByText("only what the worker sent").waitFor();
  expect(await run.getByRole("log").innerText()).toContain("Provisioning with");
});
