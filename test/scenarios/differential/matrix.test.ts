import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startSeaweed } from "../../support/seaweed.mjs";
import { differences } from "./compare.ts";
import { checkout } from "./fixtures/checkout.ts";
import { layouts } from "./fixtures/layouts.ts";
import { httpBackend, resource } from "./fixtures/parts.ts";
import { terragrunt } from "./fixtures/terragrunt.ts";
import { useWorld } from "./world.ts";

const FIXTURES = { checkout, layouts, terragrunt };

function atOdds(places) {
  const main = `variable "size" {\n  default = "small"\n}\n${resource("size", places.revision, "var.size")}`;
  return {
    files: { "app/main.tf": httpBackend(places, "app") + main },
    uses: [{ tool: "tofu", directory: "app", env: { TF_VAR_size: "large" } }],
  };
}

let directory, s3;
beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), "planlock-s3-"));
  s3 = await startSeaweed(directory);
});
afterAll(async () => {
  await s3?.stop();
  await rm(directory, { recursive: true, force: true });
});

describe.each(["bubblewrap", "user", "none"])("under %s", (sandbox) => {
  const world = useWorld(sandbox, () => s3);

  test.each(Object.keys(FIXTURES))(
    "%s: Planlock and the bare tool agree",
    async (name) => expect(await differences(world, FIXTURES[name])).toEqual([]),
    900_000,
  );

  if (sandbox === "none") {
    test("the comparison finds a difference at each of its steps, when only the laptop has a variable", async () => {
      expect(await differences(world, atOdds)).toEqual([
        '[bare apply] app: terraform_data.size: Planlock would update (input.value: "large" -> "small")',
        '[plans] app: terraform_data.size: after.input.value is "large" by the bare tool and "small" by Planlock',
        '[Planlock\'s apply] app: terraform_data.size: the bare tool would update (input.value: "small" -> "large")',
      ]);
    });
  }
});
