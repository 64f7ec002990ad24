import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { operatorAt } from "../support/operator.mjs";
import { applied, newRepository, merged, resource, useInstallation, value } from "../support/scenario.ts";

const installation = useInstallation();

const config = (size, limit) => `# Sizes are agreed with finance.
max_destroy: ${limit}
stacks:
  - path: app
    vars: {size: ${size}}   # keep this small
`;

test("a rollback restores the previous applied version, through a pull request of the operator's", async () => {
  const infra = await newRepository(installation, { "planlock.yml": config("none", 0) });
  const app = infra.stack("app", 'variable "size" {}', resource("size", "input = var.size"));
  const first = await infra.open({ ...app, "planlock.yml": config("small", 0) });
  await applied(first);
  await merged(first, { method: "squash" });
  await infra.repo.deleteBranch("change-1");

  const second = await infra.open({ "app/extra.tf": value("extra", "x"), "planlock.yml": config("large", 1) });
  await applied(second);
  const operator = await operatorAt(installation, infra.repo, "colleague");
  const early = await operator.cli(["rollback", "app"]);
  expect([early.exitCode, early.stderr]).toEqual([1, expect.stringContaining("#2 has applied `app`, is still open")]);
  await merged(second, { method: "squash" });
  await infra.repo.deleteBranch("change-2");
  expect(infra.deployed("app")).toEqual({ size: "large", extra: "x" });

  await infra.repo.commit("main", { "app/notes.tf": "# Never applied.\n" });
  await writeFile(join(operator.cwd, "app/main.tf"), "unsaved work");
  const look = () => Promise.all([operator.git("status", "--porcelain=v2", "--branch"), operator.git("branch")]);
  const before = await look();
  const shown = JSON.parse((await operator.cli(["rollback", "app", "--to", "#1", "--dry-run", "--json"])).stdout);
  expect(shown).toMatchObject({
    from: { pull: 2, by: "author" },
    to: { pull: 1 },
    settings: ["vars.size"],
    pull: null,
  });
  const tokenless = await operator.cli(["rollback", "./app/"], { GH_TOKEN: "wrong" });
  expect([tokenless.exitCode, tokenless.stderr]).toEqual([1, expect.stringContaining("GitHub answered 401")]);
  expect(infra.repo.branches()).toEqual(["main"]);

  // The pull request is opened, and the answer is lost.
  installation.github.fault = ({ method, route }) =>
    method === "POST" && route.endsWith("/pulls") ? { status: 502, afterEffect: true } : undefined;
  expect((await operator.cli(["rollback", "app"])).stderr).toContain("Run this again.");
  const { stdout, pull } = await operator.rollback("app");
  expect(stdout).toMatch(/from commit .* by #2 .*\n {2}to commit .* by #1 /);
  expect(stdout).toContain("`app/extra.tf` is deleted");
  expect(stdout).toContain("It touches no other stack.");
  expect(stdout).toMatch(/Besides #2, it also undoes .*\n {2}`\w{7}` .*\nIt touches/);
  expect(pull.description.body).toContain("it also undoes");
  expect(pull.number).toBe(3);
  expect(pull.description).toMatchObject({ author: "colleague", title: "Roll back app to #1" });
  expect(pull.description.body).not.toMatch(/small|large/);
  expect(await infra.repo.readFile(pull.head, "planlock.yml")).toBe(config("small", 1));
  expect(await look()).toEqual(before);
  expect(await readFile(join(operator.cwd, "app/main.tf"), "utf8")).toBe("unsaved work");

  await applied(pull);
  expect(infra.deployed("app")).toEqual({ size: "small" });
});
