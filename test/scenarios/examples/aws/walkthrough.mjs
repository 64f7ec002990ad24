import assert from "node:assert/strict";
import { join } from "node:path";
import { parseDocument } from "yaml";
import { EXAMPLES, filesUnder } from "../../../support/examples.mjs";
import { until } from "../../../support/installation.mjs";
import { answer, conclusions, statuses, summary, summaryOf } from "../../../support/people.mjs";
import { STATE_BUCKET } from "./services.mjs";

/** The AWS provider takes many seconds to start, at each command. */
const TIMEOUT_MS = 900_000;
/** The exit code of `plan -detailed-exitcode`. */
const HAS_CHANGES = 2;

const ROOT_MODULES = ["environments/production", "environments/staging"];
const UNITS = ["platform/firewall", "platform/network"];

/** The example as it is, but for the two things that lead to this machine in place of GitHub and AWS. */
function exampleFor({ installation, moto }) {
  const files = filesUnder(join(EXAMPLES, "aws"));
  for (const directory of ROOT_MODULES) {
    const path = `${directory}/main.tf`;
    files[path] = files[path].replace("https://github.com", installation.github.url);
  }
  const config = parseDocument(files["planlock.yml"]);
  const values = { AWS_ENDPOINT_URL: moto.url, ...moto.fence };
  for (const [name, value] of Object.entries(values)) config.setIn(["env_values", name], value);
  return { ...files, "planlock.yml": String(config) };
}

export async function createRepository({ installation, laptop }, name, requiredChecks = []) {
  const files = { "README.md": `# ${name}\n` };
  const repo = await installation.github.createRepository({ owner: "acme", name, files, requiredChecks });
  for (const login of ["author", "reviewer"]) repo.setRole(login, "write");
  await laptop.signIn(repo);
  return repo;
}

async function planned(pull) {
  const isSettled = () => conclusions(pull.checks()).every((each) => !["missing", "pending"].includes(each));
  await until(() => `the plans are done. ${summaryOf(pull)}`, isSettled, TIMEOUT_MS);
  assert.equal(conclusions(pull.checks())[0], "success", `A plan failed.\n${summaryOf(pull)}`);
  return summary(pull, /Awaiting approval/i, TIMEOUT_MS);
}

async function approveAndApply(pull, stacks, { showComment }) {
  await pull.review("reviewer", "APPROVED");
  const result = await answer(pull, await pull.comment("author", "/apply"), TIMEOUT_MS);
  showComment(result);
  const applied = [...result.matchAll(/^\| `(.+?)` \|.*✅ Applied/gm)].map(([, stack]) => stack);
  assert.deepEqual(new Set(applied), new Set(stacks), `The apply did not go as it should.\n${result}`);
}

/** The states in the bucket, each of which must have been locked and unlocked. */
async function lockedStates({ s3, log }) {
  const keys = (await s3.listObjectsV2({ Bucket: STATE_BUCKET })).Contents.map(({ Key }) => Key);
  const wanted = [...ROOT_MODULES, ...UNITS].map((stack) => `infra/${stack}.tfstate`);
  assert.deepEqual(keys, wanted, `The bucket should hold one state for each stack, and holds ${keys.join(", ")}.`);
  for (const key of keys) assert.ok(log().includes(`PUT /${STATE_BUCKET}/${key}.tflock`), `${key} was never locked.`);
  return keys;
}

/** Takes the example from a pull request to its merge, and gives the repository. `narrator` is told of each step. */
export async function deliver(services, narrator) {
  const { heading, say, showComment, showChecks } = narrator;
  const { installation, laptop, moto } = services;
  const modules = await createRepository(services, "terraform-modules");
  const release = { branch: "release", files: filesUnder(join(import.meta.dirname, "terraform-modules")) };
  await modules.resetBranch("main", await laptop.push(modules, { ...release, tag: "v1.2.0" }));
  const repo = await createRepository(services, "infra", ["planlock/plan", "planlock/apply"]);

  heading("1. A pull request adds two environments and a Terragrunt tree. Planlock plans them.");
  await laptop.push(repo, { branch: "shop", files: exampleFor(services), message: "Add the shop" });
  const pull = await repo.openPull({ branch: "shop", title: "Add the shop" });
  showComment(await planned(pull));
  showChecks(pull);

  heading("2. A reviewer approves, and the author comments /apply.");
  await approveAndApply(pull, [...ROOT_MODULES, "platform/network"], narrator);

  heading("3. The firewall needed the network's id, so it is planned only now. It gets its own approval and /apply.");
  await until(
    () => `the firewall is planned. ${summaryOf(pull)}`,
    () => /approval|fail/i.test(statuses(pull)["platform/firewall"]),
    TIMEOUT_MS,
  );
  await planned(pull);
  await approveAndApply(pull, ["platform/firewall"], narrator);

  heading("4. Both checks are green, so the pull request is merged.");
  await until("planlock/apply is green", () => conclusions(pull.checks())[1] === "success");
  showChecks(pull);
  await pull.merge();
  showComment(await summary(pull, "Planlock: Merged\n"));
  assert.deepEqual(installation.github.violations, []);
  say(`S3 holds these states, each locked while it was applied: ${(await lockedStates(moto)).join(", ")}.`);
  return repo;
}

/** Throws unless the bare tool's plan has no changes. A root module must have had its `init`. */
export async function expectNoChanges({ laptop }, clone, stack) {
  const tool = UNITS.includes(stack) ? ["terragrunt", "run", "--non-interactive", "--"] : ["terraform"];
  try {
    await laptop.run(join(clone, stack), [...tool, "plan", "-input=false", "-no-color", "-detailed-exitcode"]);
  } catch (error) {
    if (error.exitCode !== HAS_CHANGES) throw error;
    throw new Error(`The bare tool finds changes in ${stack}:\n${error.stdout}`, { cause: error });
  }
  return `${stack}: ${tool[0]} finds no changes.`;
}

/** Holds every stack to that in a fresh clone of main, and gives the clone. */
export async function checkOnLaptop(services, repo, { heading, say }) {
  heading("5. The bare tools plan every stack in a fresh `git clone`.");
  const { laptop } = services;
  const clone = await laptop.clone(repo);
  // A unit runs `init` in the unit that it depends on, so the two take turns.
  const lanes = [ROOT_MODULES, UNITS].map(async (stacks) => {
    for (const stack of stacks) {
      if (stacks === ROOT_MODULES) await laptop.run(join(clone, stack), ["terraform", "init", "-input=false"]);
      say(await expectNoChanges(services, clone, stack));
    }
  });
  await Promise.allSettled(lanes);
  await Promise.all(lanes);
  return clone;
}
