import { describe, expect, test } from "vitest";
import { BINARIES } from "../support/bench.ts";
import { DATA, laptop, startPlanner, UNIT } from "./bare.ts";
import { API_TOKEN, startHosted } from "./hosted-server.ts";

const FORMS = {
  "a `cloud` block with `tags`": { block: "cloud", choice: 'workspaces { tags = ["app"] }', prefix: "" },
  "a `remote` backend with a `prefix`": {
    block: 'backend "remote"',
    choice: 'workspaces { prefix = "app-" }',
    prefix: "app-",
  },
};

async function start(binary, { block, choice, prefix }) {
  const modes = { dev: "local", prod: "local", far: "remote" };
  const hosted = await startHosted(
    Object.fromEntries(Object.entries(modes).map(([name, mode]) => [prefix + name, { mode, tags: ["app"] }])),
  );
  const planner = await startPlanner();
  await planner.workerProcess("worker", { SSL_CERT_FILE: hosted.certificate }).ready();
  const files = {
    "app/main.tf": `terraform {\n ${block} {
      hostname = "${hosted.hostname}"\n organization = "acme"\n token = "${API_TOKEN}"\n ${choice}\n}\n}
      ${DATA}output "o" { value = "x" }`,
    "app/terragrunt.hcl": "",
  };
  const plan = (workspace, job = {}) => planner.plan(files, { binary, backend: {}, workspace }, job);
  const written = () => Object.keys(hosted.workspaces).filter((name) => hosted.workspaces[name].state?.includes('"x"'));
  return { hosted, files, plan, written };
}

describe.each(BINARIES)("with %s", (binary) => {
  describe.each(Object.entries(FORMS))("%s", (_, form) => {
    test("is planned and applied in its workspace, and the bare tool then finds nothing to do", async () => {
      const { hosted, files, plan, written } = await start(binary, form);
      expect(await (await plan("prod")).apply()).toMatchObject({ kind: "applied", state: { size: 2 } });
      expect(written()).toEqual([`${form.prefix}prod`]);
      expect(await plan("prod", { kind: "inspect" })).toMatchObject({ state: { size: 2 } });
      const { run } = await laptop(files, { SSL_CERT_FILE: hosted.certificate, TF_WORKSPACE: "prod" });
      await run(binary, "init");
      expect((await run(binary, "plan", "-detailed-exitcode")).exitCode).toBe(0);
    });

    test("is refused without a workspace, and where execution is remote, before any code is uploaded", async () => {
      const { hosted, plan } = await start(binary, form);
      expect((await plan(null)).said).toContain("Name one with `workspace`");
      expect((await plan("far")).said).toMatch(/runs its plans remotely.*execution mode to Local/);
      expect(hosted.unserved.filter((request) => !request.startsWith("GET"))).toEqual([]);
    });
  });

  test("a `prefix` gets a missing workspace from a plan, and not from a read of its outputs", async () => {
    const { hosted, plan } = await start(binary, FORMS["a `remote` backend with a `prefix`"]);
    expect(await plan("new", { kind: "inspect" })).toMatchObject({ kind: "inspected", state: { size: 0 } });
    expect(hosted.workspaces).not.toHaveProperty("app-new");
    expect(await plan("new")).toMatchObject({ kind: "planned" });
    expect(hosted.workspaces).toHaveProperty("app-new");
  });

  test("a workspace that `tags` do not find is refused, and never taken for an empty one", async () => {
    const { hosted, plan } = await start(binary, FORMS["a `cloud` block with `tags`"]);
    for (const kind of ["inspect", "plan"]) {
      expect((await plan("new", { kind })).said).toContain("create the workspace in the service first");
    }
    expect(hosted.workspaces).not.toHaveProperty("new");
  });

  test("a `cloud` block that leaves its workspace to the environment is applied", async () => {
    const { plan, written } = await start(binary, { block: "cloud", choice: "", prefix: "" });
    expect(await (await plan("dev")).apply()).toMatchObject({ kind: "applied" });
    expect(written()).toEqual(["dev"]);
  });
});

test.each(Object.entries(FORMS))("a Terragrunt unit with %s is planned, applied and read", async (_, form) => {
  const { plan, written } = await start("tofu", form);
  expect(await (await plan("prod", UNIT)).apply()).toMatchObject({ kind: "applied" });
  expect(written()).toEqual([`${form.prefix}prod`]);
  expect(await plan("prod", { ...UNIT, kind: "inspect" })).toMatchObject({ state: { size: 2 } });
  expect((await plan("far", UNIT)).said).toContain("runs its plans remotely");
});
