import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { runPlan } from "../../src/cli/plan.ts";
import { EXAMPLES } from "../support/examples.mjs";
import { startPackageHost, tgz } from "../worker/packages/fixture.ts";
import { scratch, writeFiles } from "../worker/support/bench.ts";
import { startLaptop } from "./laptop.ts";

/** In this process, since starting one costs as much as a plan. */
async function plan(cwd: string, stacks: string[] = []) {
  const said = { stdout: "", stderr: "" };
  const spies = (["stdout", "stderr"] as const).map((name) =>
    vi.spyOn(process[name], "write").mockImplementation((text) => Boolean((said[name] += String(text)))),
  );
  const exitCode = await runPlan({ cwd, stacks }).finally(() => spies.forEach((spy) => spy.mockRestore()));
  return { exitCode, ...said };
}

/** Each row after its stack's id, in the table's order. */
function rowsOf(stdout: string): string[] {
  const rows = stdout.split("\n").filter((line) => line.startsWith("|"));
  return rows.slice(2, -1).map((row) => row.replaceAll("|", "").replace(/ +/g, " ").trim());
}

function outputs(values: Record<string, unknown>): string {
  return Object.entries(values)
    .map(([name, value]) => `output "${name}" { value = ${JSON.stringify(value)} }\n`)
    .join("");
}

/** As an apply would have left it. */
function state(values: Record<string, [type: unknown, value: unknown, sensitive?: true]>, resources: string[] = []) {
  const entries = Object.entries(values).map(([name, [type, value, sensitive]]) => [name, { type, value, sensitive }]);
  const provider = 'provider["terraform.io/builtin/terraform"]';
  const instances = [{ schema_version: 0, attributes: { id: "id" } }];
  return JSON.stringify({
    version: 4,
    terraform_version: "1.0.0",
    serial: 1,
    lineage: "test",
    outputs: Object.fromEntries(entries),
    resources: resources.map((name) => ({ mode: "managed", type: "terraform_data", name, provider, instances })),
  });
}

const configuration = (...stacks: object[]) => ({ "planlock.yml": JSON.stringify({ version: 1, stacks }) });
const taking = (from: string, output: string) => ({ inputs: { x: { from, output } } });
const SHOW_X =
  'variable "x" {}\nresource "terraform_data" "x" { for_each = toset([for x in flatten([var.x]) : tostring(x)]) }';

it("dry-runs the layered example where it lies", async () => {
  const { exitCode, stdout, stderr } = await plan(join(EXAMPLES, "layers"));
  expect(rowsOf(stdout), stderr).toEqual([
    "identities 1 0 0 planned",
    "network 4 0 0 planned",
    "cluster@eu 3 0 0 deferred until `network` is applied; preview",
    "cluster@us 2 0 0 deferred until `network` is applied; preview",
    expect.stringMatching(/^application – – – deferred until .*`cluster@us`.* are applied$/),
  ]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: "" });
});

it("dry-runs the Terragrunt example where it lies", async () => {
  // One environment, as the three differ only in their binary.
  const { exitCode, stdout, stderr } = await plan(join(EXAMPLES, "terragrunt/live/prod"), ["app", "network"]);
  expect(rowsOf(stdout), stderr).toEqual([
    "live/prod/network 2 0 0 planned",
    "live/prod/app 1 0 0 deferred until `live/prod/network` is applied; preview with mock outputs",
  ]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: "" });
});

it("takes inputs from live outputs, and from a plan's once the upstream is selected", async () => {
  const { root, outside, stack } = await startLaptop();
  await stack("up", outputs({ same: 1, moving: "new" }));
  for (const name of ["a", "b"]) await stack(name, SHOW_X);
  await writeFiles(
    root,
    configuration({ path: "a", ...taking("up", "same") }, { path: "b", ...taking("up", "moving") }),
  );
  await writeFiles(outside, {
    "up.tfstate": state({ same: ["number", 1], moving: ["string", "old"] }),
    "b.tfstate": state({}, ["gone"]),
  });
  const alone = await plan(root, ["b"]);
  expect(alone.stdout).toContain('terraform_data.x["old"]');
  expect([alone.exitCode, ...rowsOf(alone.stdout)]).toEqual([1, "b 1 0 1 blocked: destroys 1, and max_destroy is 0"]);

  const { exitCode, stdout } = await plan(root);
  expect(stdout).toMatch(/x\["1"\][^]*x\["new"\]/);
  expect(rowsOf(stdout)).toEqual([
    "up 0 0 0 planned",
    "a 1 0 0 planned",
    "b 1 0 1 deferred until `up` is applied; preview",
  ]);
  expect(exitCode).toBe(0);
});

it("previews with the live value where the upstream's plan knows none, and blocks when that state cannot be read", async () => {
  const { root, outside, stack } = await startLaptop();
  await stack("up", 'resource "terraform_data" "a" {}\noutput "id" { value = terraform_data.a.id }');
  await stack("down", SHOW_X);
  await writeFiles(root, configuration({ path: "down", ...taking("up", "id") }));
  await writeFiles(outside, { "up.tfstate": state({ id: ["string", "old"] }) });
  const { stdout } = await plan(root);
  expect(stdout).toContain('terraform_data.x["old"]');
  expect(rowsOf(stdout)).toEqual(["up 1 0 0 planned", "down 1 0 0 deferred until `up` is applied; preview"]);

  await writeFiles(outside, { "up.tfstate": "{" });
  const unread = await plan(root, ["down"]);
  expect([unread.exitCode, ...rowsOf(unread.stdout)]).toEqual([1, "down – – – blocked: an upstream cannot be read"]);
});

it("blocks on inputs that cannot be passed, and defers for an upstream that was never applied", async () => {
  const { root, outside, stack } = await startLaptop();
  const readers = {
    a: ["up@eu", "nmae"],
    b: ["up@eu", "key"],
    c: ["up", "name"],
    d: ["new", "name"],
    e: ["a", "name"],
  };
  for (const name of ["up", "new", "f", ...Object.keys(readers)]) await stack(name, "");
  const up = {
    path: "up",
    targets: [{ name: "eu" }, { name: "us" }],
    backend: { path: `${outside}/{target}.tfstate` },
  };
  const entries = Object.entries(readers).map(([path, [from, output]]) => ({ path, ...taking(from!, output!) }));
  const waiting = { path: "f", inputs: { x: { from: "a", output: "name" }, y: { from: "up@eu", output: "nmae" } } };
  await writeFiles(root, configuration(up, ...entries, waiting));
  for (const name of ["eu", "us"]) {
    await writeFiles(outside, {
      [`${name}.tfstate`]: state({ name: ["string", name], key: ["string", "CANARY", true] }),
    });
  }
  const { exitCode, stdout, stderr } = await plan(root, [...Object.keys(readers), "f"]);
  expect(rowsOf(stdout).toSorted()).toEqual([
    "a – – – blocked: an input is missing",
    "b – – – blocked: a sensitive output would be passed on",
    "c – – – blocked: an input's targets disagree",
    "d – – – deferred until `new` is applied",
    "e – – – deferred until `a` is applied",
    "f – – – blocked: an input is missing",
  ]);
  expect(stderr).toContain("Did you mean `name`?");
  expect(stdout + stderr).not.toContain("CANARY");
  expect(stdout.match(/Reading the outputs of up@eu/g)).toHaveLength(1);
  expect(exitCode).toBe(1);
});

it("blocks a plan that drops a promised or a consumed output", async () => {
  const { root, outside, stack } = await startLaptop();
  for (const name of ["up", "down"]) await stack(name, "");
  await writeFiles(
    root,
    configuration({ path: "up", outputs: ["promised"] }, { path: "down", ...taking("up", "used") }),
  );
  await writeFiles(outside, { "up.tfstate": state({ used: ["number", 1] }) });
  const { exitCode, stdout, stderr } = await plan(root, ["up"]);
  expect(rowsOf(stdout)).toEqual(["up 0 0 0 blocked: a promised output is missing; drops an output that is read"]);
  expect(stderr).toMatch(/promises `promised`[^]*`used`, which is read by `down`/);
  expect(exitCode).toBe(1);
});

it("expands targets_from from the live list, and selects targets by their directory", async () => {
  const { root, outside, stack } = await startLaptop();
  await stack("vms", outputs({ hosts: ["a", "b", "c"] }));
  await stack("app", SHOW_X);
  const app = { path: "app", vars: { x: "{target}" }, backend: { path: `${outside}/{target}.tfstate` } };
  await writeFiles(root, configuration({ ...app, targets_from: { from: "vms", output: "hosts" } }));
  expect(rowsOf((await plan(root, ["app@a"])).stdout)).toEqual(["app – – – deferred until `vms` is applied"]);

  await writeFiles(outside, {
    "vms.tfstate": state({
      hosts: [
        ["tuple", ["string", "string"]],
        ["a", "b"],
      ],
    }),
  });
  expect(rowsOf((await plan(root, ["app/"])).stdout)).toEqual(["app@a 1 0 0 planned", "app@b 1 0 0 planned"]);
  expect(rowsOf((await plan(root, ["vms", "app@b"])).stdout)).toEqual([
    "vms 0 0 0 planned",
    "app@b 1 0 0 deferred until `vms` is applied; preview",
  ]);
  expect(await plan(root, ["app@c"])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("no stack `app@c`"),
  });
});

it("plans a packaged module with no operator's list, and reports a host that is down", async () => {
  const [{ root, outside }, host] = [await startLaptop(), await startPackageHost()];
  const { url, sha256 } = host.publish(
    tgz({ "dns-1.0/main.tf": 'terraform {\n backend "local" {}\n}\nresource "terraform_data" "a" {}' }),
  );
  const busy = host.route((_, response) => response.writeHead(503).end());
  const backend = { path: `${outside}/{stack}.tfstate` };
  await writeFiles(
    root,
    configuration(
      { path: "busy", source: { url: busy, sha256 }, backend },
      { path: "dns", source: { url, sha256 }, backend },
    ),
  );
  vi.stubEnv("PLANLOCK_DATA_DIR", await scratch());
  onTestFinished(() => void vi.unstubAllEnvs());
  const { exitCode, stdout, stderr } = await plan(root);
  expect([exitCode, ...rowsOf(stdout)]).toEqual([1, "busy – – – failed", "dns 1 0 0 planned"]);
  expect(stderr).toContain("status 503");
});
