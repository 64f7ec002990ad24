import { writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { expect, it } from "vitest";
import { which } from "../../../src/toolchain/which.ts";
import { findBinary, parseVersion, supports } from "../../../worker/engines/binary.ts";
import { InstalledVersions } from "../../../worker/engines/versions.ts";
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

it.each(["tofu", "terraform"] as const)(
  "knows the release of %s itself for good, and never a wrapper's",
  async (product) => {
    const path = process.env.PATH!;
    const [versions, file] = [new InstalledVersions(path), which(product, path)!];
    const number = await versions.of(product, file);
    expect(number).toMatch(/^1\./);
    expect(await versions.fixed(product, file)).toEqual({ product, number });
    const wrapper = join(await scratch(), product);
    await writeFile(wrapper, `#!/bin/sh\nexec ${file} "$@"\n`, { mode: 0o755 });
    expect([await versions.of(product, wrapper), await versions.fixed(product, wrapper)]).toEqual([number, undefined]);
  },
);
