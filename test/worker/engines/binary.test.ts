import { writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { expect, it } from "vitest";
import { findBinary, parseVersion, supports } from "../../../worker/engines/binary.ts";
import { scratch } from "../support/bench.ts";

it("looks only in the absolute entries of PATH", async () => {
  const directory = await scratch();
  await writeFile(join(directory, "tofu"), "", { mode: 0o755 });
  expect(await findBinary("tofu", [], `:${directory}`)).toEqual({ ok: true, value: join(directory, "tofu") });
  expect(await findBinary("tofu", [], relative(".", directory))).toMatchObject({
    problems: [{ summary: expect.stringContaining("`tofu` is not installed") }],
  });
});

it("gives a release only the flags that it knows", () => {
  const old = parseVersion("Terraform v1.5.7\non linux_amd64\n")!;
  const recent = parseVersion("OpenTofu v1.12.0-beta1\n")!;
  expect(recent).toEqual({ product: "tofu", number: "1.12.0-beta1" });
  for (const feature of ["jsonInit", "earlyVariables", "ephemeralVariables"] as const) {
    expect([supports(old, feature), supports(recent, feature)]).toEqual([false, true]);
  }
  expect(parseVersion("command not found")).toBeUndefined();
});
