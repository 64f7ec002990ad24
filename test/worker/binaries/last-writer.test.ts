import { expect, onTestFinished, test } from "vitest";
import { startSeaweed } from "../../support/seaweed.mjs";
import { scratch } from "../support/bench.ts";
import { DATA, laptop, MORE, RANDOM, startPlanner } from "./bare.ts";
import { API_TOKEN, startHosted } from "./hosted-server.ts";

const by = (binary, source) => ({ binary, binaryFrom: { source } });
const ranWith = ({ summary, said }) => summary?.binaryVersion.split(" ")[0] ?? said;

async function startAfter(writer, resources) {
  const planner = await startPlanner();
  await planner.worker();
  const main = planner.backend + resources;
  const bare = await laptop({ "app/main.tf": main });
  await bare.apply(writer);
  const state = async () => (await fetch(planner.states.address("app"))).text();
  return { bare, state, plan: (settings, job?) => planner.plan({ "app/main.tf": main + MORE }, settings, job) };
}

test.each([
  ["with a provider", RANDOM],
  ["with none", DATA],
])("a state of Terraform's %s passes to OpenTofu only by `binary`", async (_, resources) => {
  const { plan, state } = await startAfter("terraform", resources);
  const before = await state();
  expect((await plan(by("tofu", "version-file"))).said).toMatch(/Terraform last wrote.*Set `binary: terraform` or/);
  expect(ranWith(await plan({ binary: "tofu" }))).toBe("tofu");
  const planned = await plan(by("tofu", "default"));
  expect([ranWith(planned), await state()]).toEqual(["terraform", before]);
  expect(await planned.apply()).toMatchObject({ kind: "applied" });
  expect(JSON.parse(await state()).terraform_version).toBe(JSON.parse(before).terraform_version);
});

test.each([
  ["with a provider", RANDOM],
  ["with none", DATA],
])("a state of OpenTofu's %s stays so beside a lock file of Terraform's", async (_, resources) => {
  const { plan } = await startAfter("tofu", resources);
  expect(ranWith(await plan(by("terraform", "lock-file")))).toBe("tofu");
  expect(ranWith(await plan(by("tofu", "default")))).toBe("tofu");
});

test("Planlock's own last apply spares the look at the state, until somebody else writes it", async () => {
  const { plan, state } = await startAfter("terraform", DATA);
  const { lineage, serial, terraform_version: release } = JSON.parse(await state());
  const after = (binaryVersion, seen) =>
    plan(by("tofu", "default"), { lastApply: { lineage, serial: seen, binaryVersion } });
  const spared = await after(`terraform ${release}`, serial);
  expect(ranWith(spared)).toBe("terraform");
  expect(spared.log).not.toMatch(/\$ tofu|reading the state/);
  expect(ranWith(await after("tofu 1.11.5", serial - 1))).toBe("terraform");
});

test.each([
  ["terraform", "a provider", RANDOM, /^terraform$/],
  ["tofu", "a provider", RANDOM, /^tofu$/],
  ["terraform", "no provider", DATA, /cannot tell whether Terraform or OpenTofu.*Set `binary/],
])("where only the binary can read the backend, a state of %s's with %s", async (writer, _, resources, expected) => {
  const hosted = await startHosted({ app: { mode: "local" } });
  const environment = { SSL_CERT_FILE: hosted.certificate };
  const main = `terraform {\n backend "remote" {
    hostname = "${hosted.hostname}"\n organization = "acme"\n token = "${API_TOKEN}"\n workspaces { name = "app" }\n}\n}
    ${resources}`;
  await (await laptop({ "app/main.tf": main }, environment)).apply(writer);
  const planner = await startPlanner();
  await planner.workerProcess("worker", environment).ready();
  const planned = await planner.plan({ "app/main.tf": main + MORE }, { ...by("tofu", "default"), backend: {} });
  expect(ranWith(planned)).toMatch(expected);
});

test("in S3, a workspace's state names its writer although it has no provider", async () => {
  const s3 = await startSeaweed(await scratch());
  onTestFinished(() => s3.stop());
  const skipped = ["credentials_validation", "requesting_account_id", "metadata_api_check", "s3_checksum"];
  const main = `terraform {\n backend "s3" {
    bucket = "${s3.bucket}"\n key = "a b/state"\n workspace_key_prefix = "spaces"\n use_path_style = true
    ${skipped.map((name) => `skip_${name} = true`).join("\n")}\n}\n}\n${DATA}`;
  const { run } = await laptop({ "app/main.tf": main }, s3.environment);
  await run("terraform", "init");
  await run("terraform", "workspace", "new", "prod");
  await run("terraform", "apply", "-auto-approve");
  const planner = await startPlanner();
  await planner.worker();
  const settings = { ...by("tofu", "default"), backend: {}, workspace: "prod", envValues: s3.environment };
  const planned = await planner.plan({ "app/main.tf": main + MORE }, settings);
  expect(ranWith(planned)).toBe("terraform");
  expect(planned.summary.counts.add).toBe(1);
  expect(planned.log).not.toContain(s3.environment.AWS_ACCESS_KEY_ID);
});
