import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";
import { diffOf } from "../../../worker/diff/plan-diff.ts";
import { Redactor } from "../../../worker/secrets/redactor.ts";
import { writerFor } from "../../protocol/artifacts/bundles.ts";
import { useBrowser } from "../../support/browser.ts";
import {
  approved,
  checks,
  createApplyGate,
  newRepository,
  resource,
  summaryOf,
  until,
  useInstallation,
  value,
} from "../../support/scenario.ts";

const installation = useInstallation({ console: true, servers: 2 });
const open = useBrowser(installation);

const MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>";
const rowLink = (pull, stack, label) =>
  new RegExp(`^\\| \`${stack}\` .*\\[${label}\\]\\((.+?)\\)`, "m").exec(summaryOf(pull))[1];
const texts = (page, selector) => page.locator(selector).allInnerTexts();
const overflow = (page) => page.evaluate("document.documentElement.scrollWidth - innerWidth");

test("a reviewer follows the comment's links, reads a masked diff and watches the apply through another server", async () => {
  const infra = await newRepository(installation);
  const secret = 'variable "password" {\n default = "hunter2-CANARY"\n sensitive = true\n}';
  const database = (zone) =>
    resource(
      "database",
      `triggers_replace = "${zone}"\ninput = { password = var.password, url = "pg://app:\${nonsensitive(var.password)}@${zone}" }`,
    );
  await infra.deploy(infra.stack("data", secret, database("eu-1a"), value("spare", "old")));
  await infra.repo.commit("main", {
    "planlock.yml": "version: 1\nmax_destroy: 5\nstacks: [{path: app, depends_on: [data]}]\n",
  });
  const echo = `provisioner "local-exec" {\n command = "echo '${MARKUP}'"\n}`;
  const applyGate = await createApplyGate("gate", echo);
  const files = {
    ...infra.stack(
      "data",
      secret,
      database("eu-1b"),
      resource("added", `for_each = toset(["${MARKUP}"])\ninput = each.key`),
    ),
    ...infra.stack("app", applyGate.code),
  };
  const pull = await infra.open(files, { title: MARKUP });
  await checks(pull, "success", "action_required");
  const address = `${installation.urls[0]}/repos/${infra.fullName}/pulls/1`;
  expect(Object.values(pull.checks()).map(({ detailsUrl }) => detailsUrl)).toEqual([address, address]);

  const page = await open();
  const dialogs = [];
  page.on("dialog", (dialog) => dialogs.push(dialog.message()));
  await page.goto(rowLink(pull, "data", "diff"));
  await page.getByRole("button", { name: "reviewer" }).click();
  await page.getByRole("heading", { name: "data" }).waitFor();
  expect(await texts(page, ".entry summary")).toEqual([
    expect.stringMatching(/^destroy terraform_data\.spare/),
    "replace terraform_data.database forced by triggers_replace",
    `create terraform_data.added["${MARKUP}"]`,
  ]);
  expect(await texts(page, ".attribute dd")).toContain('"pg://app:[redacted]@eu-1a"→"pg://app:[redacted]@eu-1b"');
  expect(await page.content()).not.toContain("CANARY");
  expect(await page.locator("main img, main script").count()).toBe(0);

  const response = await page.goto(address);
  expect(response.headers()["content-security-policy"]).toMatch(
    /^default-src 'none'; script-src 'self'; style-src 'self';/,
  );
  expect(await texts(page, "h1")).toEqual([`${MARKUP} #1`]);
  const [data, app] = await Promise.all(
    ["data", "app"].map((id) => page.locator(".node.waiting", { hasText: `${id}:` }).boundingBox()),
  );
  expect([data.x + data.width < app.x, await page.locator(".arrow").count()]).toEqual([true, 1]);

  // The page follows by itself, and leaves the keyboard where it was.
  await page.getByRole("region", { name: "app" }).getByRole("link", { name: "Diff" }).focus();
  await approved(pull);
  await pull.comment("author", "/apply");
  await applyGate.entered();
  await page.locator(".node.good", { hasText: "data: Applied" }).waitFor();
  await page.getByRole("region", { name: "app" }).getByRole("link", { name: "Live log" }).waitFor();
  expect(await page.evaluate("document.activeElement.closest('section').ariaLabel + document.activeElement.text")).toBe(
    "appDiff",
  );

  await until("the comment links to the log", () => /`app` .*Applying.*\[log\]/.test(summaryOf(pull)));
  await page.goto(rowLink(pull, "app", "log").replace(installation.urls[0], installation.urls[1]));
  const log = page.getByRole("log");
  await log.getByText(`(local-exec): ${MARKUP}`).waitFor();
  expect([page.url().startsWith(installation.urls[1]), await log.innerText()]).toEqual([
    true,
    expect.not.stringContaining("Apply complete"),
  ]);
  applyGate.open();
  await log.getByText("Apply complete").waitFor();
  await page.getByRole("status").getByText("Applied").waitFor();
  await log.getByText("Result: applied").waitFor();
  const watched = await log.textContent();
  await page.reload();
  await log.getByText("Apply complete").waitFor();
  expect([await log.textContent(), await page.locator("main img, main script").count(), dialogs]).toEqual([
    watched,
    0,
    [],
  ]);

  await checks(pull, "success", "success");
  const phone = await open("reviewer", { viewport: { width: 360, height: 640 }, colorScheme: "dark" });
  const home = `/repos/${infra.fullName}`;
  const expected = {
    "/": infra.fullName,
    "/queue": "Serving",
    [home]: "Nothing is left to apply",
    [`${home}/pulls/1`]: "Merge the pull request.",
    [`${home}/holds`]: "When #1 merges.",
    [`${home}/inventory`]: "author in #1",
    [`${home}/audit?kind=apply-started&stack=app`]: "approved by reviewer",
    [rowLink(pull, "data", "diff")]: "forces replacement",
    [new URL(page.url()).pathname]: "Apply of app",
  };
  for (const [path, text] of Object.entries(expected)) {
    await phone.goto(path);
    expect([path, await phone.locator("main").innerText(), await overflow(phone)]).toEqual([
      path,
      expect.stringContaining(text),
      0,
    ]);
  }
  const background = (shown) => shown.evaluate("getComputedStyle(document.body).backgroundColor");
  expect([await background(page), await background(phone)]).toEqual(["rgb(246, 247, 249)", "rgb(14, 17, 22)"]);
});

test("a diff of 10,000 resources is paged, destroys first, and is searched whole from the keyboard", async () => {
  const infra = await newRepository(installation);
  await checks(await infra.open({ "a.md": "x" }), "success", "success");
  const changes = Array.from({ length: 10_000 }, (_, index) => ({
    address: `terraform_data.item[${index}]`,
    mode: "managed",
    type: "terraform_data",
    change:
      index === 9000
        ? { actions: ["delete"], before: { input: "gone" }, after: null }
        : { actions: ["update"], before: { input: "old" }, after: { input: `Value-${index}-` } },
  }));
  const json = JSON.stringify({ format_version: "1.2", planned_values: {}, resource_changes: changes });
  const keys = [Buffer.from(installation.shared.PLANLOCK_KEY, "hex")];
  const artifacts = new Artifacts(new DatabaseBlobs(installation.database), installation.redis, keys);
  const diff = { repositoryId: infra.repo.id, compressed: gzipSync(await diffOf(json, new Redactor())) };
  await writerFor(artifacts, keys).files("0123456789ab", { log: Buffer.alloc(0), diff });

  const page = await open("author");
  await page.goto(`/repos/${infra.fullName}/plans/0123456789ab`);
  const addresses = await texts(page, ".address");
  expect([addresses.length, ...addresses.slice(0, 2)]).toEqual([
    100,
    "terraform_data.item[9000]",
    "terraform_data.item[0]",
  ]);
  await page.getByRole("link", { name: "Last" }).first().press("Enter");
  await page.getByText("10,000 changes, page 100 of 100").first().waitFor();
  expect((await texts(page, ".address")).at(-1)).toBe("terraform_data.item[9999]");

  await page.getByRole("button", { name: "Collapse all" }).press("Space");
  expect(await page.locator("details[open]").count()).toBe(0);
  await page.keyboard.press("/");
  await page.keyboard.type("value-4321- INPUT\n");
  await page.getByText("1 matching change").waitFor();
  expect(await texts(page, ".address")).toEqual(["terraform_data.item[4321]"]);

  await page.goto(`/repos/${infra.fullName}/plans/ba9876543210`);
  await page.getByText("No diff of this plan is stored").waitFor();
});

test("a page that can no longer be refreshed says so, and one whose passes fail does too", async () => {
  const infra = await newRepository(installation);
  const pull = await infra.open({ "a.md": "x" });
  await checks(pull, "success", "success");
  const page = await open("author");
  await page.goto(`/repos/${infra.fullName}/pulls/1`);
  installation.github.fault = ({ route }) => (route.endsWith("/pulls/{pull_number}") ? { status: 500 } : undefined);
  await pull.push({ "b.md": "x" });
  await page.getByText("last attempt to read or write this pull request failed").waitFor();
  expect(await texts(page, "main .row .badge")).toEqual(["… Checks not known"]);

  await infra.open({ "c.md": "x" });
  await page.goto(`/repos/${infra.fullName}/pulls/2`);
  await page.getByText("attempts to read this pull request fail").waitFor();
  await page.goto(`/repos/${infra.fullName}`);
  expect(await texts(page, "tbody .badge")).toEqual(["… Checks not known"]);
  await page.goto(`/repos/${infra.fullName}/pulls/3`);
  await page.getByText("Planlock has no record of this pull request").waitFor();
  await page.context().clearCookies();
  await page.getByRole("alert").getByText("could not be refreshed").waitFor();
});
