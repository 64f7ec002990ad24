import { expect, test } from "vitest";
import { stringify } from "yaml";
import { answer, checks, merged, rowOf, statuses, summaryOf } from "../../../support/people.mjs";
import { resource } from "../../differential/fixtures/parts.ts";
import { withServices, STATE_BUCKET } from "./services.mjs";
import { createRepository } from "./walkthrough.mjs";

const TIMEOUT_MS = 180_000;

const endpoints = (url) => `endpoints = { s3 = "${url}" }`;
const asSecret = () => ({ env: { AWS_ENDPOINT_URL_S3: "s3-endpoint" } });
const asValue = (url) => ({ env_values: { AWS_ENDPOINT_URL_S3: url } });

/** Each stack's backend has the setting `before`, and then `after`. Every spelling leads to the same object in moto. */
const RESPELLINGS = {
  secret: { tool: "terraform", before: endpoints, settings: asSecret },
  value: { tool: "terraform", before: endpoints, settings: asValue },
  tofu: { tool: "tofu", before: endpoints, settings: asSecret },
  terragrunt: { tool: "terragrunt", before: endpoints, settings: asSecret },
  added: { tool: "terraform", after: endpoints, settings: asSecret },
  other_host: { tool: "tofu", before: endpoints, after: (url) => endpoints(url.replace("127.0.0.1", "localhost")) },
};
const STACKS = Object.keys(RESPELLINGS);

function repositoryFiles(moto, when, revision) {
  const [files, stacks] = [{}, []];
  for (const [name, { tool, settings, [when]: spelling }] of Object.entries<any>(RESPELLINGS)) {
    const config = `
    bucket = "${STATE_BUCKET}"
    key = "${name}.tfstate"
    region = "${moto.region}"
    use_lockfile = true
    use_path_style = true
    skip_credentials_validation = true
    skip_requesting_account_id = true
    ${spelling?.(moto.url) ?? ""}
`;
    files[`${name}/main.tf`] = resource("live", revision);
    if (tool === "terragrunt") {
      const generate = 'generate = { path = "backend.tf", if_exists = "overwrite" }';
      files[`${name}/terragrunt.hcl`] =
        `remote_state {\n  backend = "s3"\n  ${generate}\n  config = {${config}  }\n}\n`;
    } else files[`${name}/backend.tf`] = `terraform {\n  backend "s3" {${config}  }\n}\n`;
    stacks.push({ path: name, binary: tool === "terraform" ? tool : "tofu", ...settings?.(moto.url) });
  }
  const env = { AWS_ACCESS_KEY_ID: "aws-access-key-id", AWS_SECRET_ACCESS_KEY: "aws-secret-access-key" };
  return { ...files, "planlock.yml": stringify({ max_destroy: 5, env, env_values: moto.fence, stacks }) };
}

/** The text of every object in the bucket, by key. */
async function storedStates({ s3 }) {
  const { Contents } = await s3.listObjectsV2({ Bucket: STATE_BUCKET });
  const read = async (Key) => (await s3.getObject({ Bucket: STATE_BUCKET, Key })).Body.transformToString();
  return Object.fromEntries(await Promise.all(Contents.map(async ({ Key }) => [Key, await read(Key)])));
}

const identities = (states) =>
  Object.entries<string>(states).map(([key, text]) => {
    const { lineage, resources } = JSON.parse(text);
    return [key, lineage, resources.flatMap(({ instances }) => instances.map(({ attributes }) => attributes.id))];
  });

const each = (value) => Object.fromEntries(STACKS.map((stack) => [stack, value]));

test("respelling an S3 backend's endpoint changes and destroys nothing, with max_destroy: 5", async () => {
  await withServices(async (services) => {
    const { laptop, moto } = services;
    const repo = await createRepository(services, "infra", ["planlock/plan", "planlock/apply"]);
    const open = async (branch, when, revision) => {
      await laptop.push(repo, { branch, files: repositoryFiles(moto, when, revision) });
      return repo.openPull({ branch });
    };
    async function expectNoChange(pull) {
      const before = await storedStates(moto);
      await checks(pull, "success", "success", TIMEOUT_MS);
      expect(statuses(pull), summaryOf(pull)).toEqual(each("✅ No changes"));
      await pull.review("reviewer", "APPROVED");
      expect(await answer(pull, await pull.comment("author", "/apply"), TIMEOUT_MS)).toMatch(/nothing to apply/i);
      await merged(pull);
      expect(await storedStates(moto)).toEqual(before);
    }

    // The states were there before Planlock, which has recorded no lineage.
    const files = repositoryFiles(moto, "before", 1);
    await repo.resetBranch("main", await laptop.push(repo, { branch: "existing", files }));
    await Promise.all(
      Object.entries(RESPELLINGS).map(async ([directory, { tool }]) =>
        (await laptop.open(repo, "main", { tool, directory })).apply(),
      ),
    );
    const created = identities(await storedStates(moto));
    expect(created).toEqual(
      STACKS.toSorted().map((name) => [`${name}.tfstate`, expect.any(String), [expect.any(String)]]),
    );
    await expectNoChange(await open("respell", "after", 1));

    // Going back, with a change, updates the same resources.
    const change = await open("change", "before", 2);
    await checks(change, "success", "action_required", TIMEOUT_MS);
    expect(Object.keys(statuses(change)).toSorted()).toEqual(STACKS.toSorted());
    for (const stack of STACKS) expect(rowOf(change, stack).slice(0, 3), stack).toEqual(["0", "1", "0"]);
    await change.review("reviewer", "APPROVED");
    const result = await answer(change, await change.comment("author", "/apply"), TIMEOUT_MS);
    expect(result).toContain(`**Applied ${STACKS.length} stacks**`);
    await checks(change, "success", "success");
    await merged(change);

    // This time Planlock was the last to apply.
    await expectNoChange(await open("respell-again", "after", 2));
    expect(identities(await storedStates(moto))).toEqual(created);
  });
}, 600_000);
