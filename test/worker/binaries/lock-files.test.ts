import { cp, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { PLATFORM, sha256, zip } from "../../support/releases.ts";
import { BINARIES, scratch, writeFiles } from "../support/bench.ts";
import { DATA, laptop, MIRROR, RANDOM, startPlanner } from "./bare.ts";

const LOCK = "app/.terraform.lock.hcl";
const HOSTS = { tofu: "registry.opentofu.org", terraform: "registry.terraform.io" };
const FOR_A_MAC = `h1:${"A".repeat(43)}=`;
const NULL = 'resource "null_resource" "a" {}\n';

const entry = (source, version, ...hashes) =>
  `provider "${source}" {\n  version = "${version}"\n  hashes = ${JSON.stringify(hashes)}\n}\n`;

async function lockFor(binary, main) {
  const { root, run } = await laptop({ "app/main.tf": main });
  await run(binary, "init");
  return readFile(join(root, LOCK), "utf8");
}

/** A mirror of zip files, which the binaries check against `zh:` as they do a registry's. */
async function packedMirror(host) {
  const [root, name] = [await scratch(), "terraform-provider-null_v3.3.0"];
  const archive = zip({ [name]: await readFile(join(MIRROR, host, "hashicorp/null/3.3.0", PLATFORM, name)) });
  await writeFiles(root, { [`${host}/hashicorp/null/terraform-provider-null_3.3.0_${PLATFORM}.zip`]: archive });
  return { root, hash: `zh:${sha256(archive)}` };
}

describe.each(BINARIES)("with %s", (binary) => {
  const host = HOSTS[binary];

  test("a lock file made on a Mac is planned and applied, and one with another package's checksums is not", async () => {
    const mirror = await packedMirror(host);
    const planner = await startPlanner({ provider_mirror: mirror.root });
    await planner.worker();
    const plan = (...hashes) =>
      planner.plan(
        { "app/main.tf": planner.backend + NULL, [LOCK]: entry(`${host}/hashicorp/null`, "3.3.0", ...hashes) },
        { binary, requireLockFile: true },
      );
    expect((await plan(FOR_A_MAC, `zh:${"0".repeat(64)}`)).said).toContain("no checksum for the provider package");
    expect(await plan(mirror.hash)).toMatchObject({ kind: "planned" });
    expect(await (await plan(FOR_A_MAC, mirror.hash)).apply()).toMatchObject({ kind: "applied" });
  });

  test("an unused entry, a missing one, the other tool's and a provider that only the state has are no obstacle", async () => {
    const planner = await startPlanner();
    await planner.worker();
    const other = BINARIES.find((name) => name !== binary);
    const steps = [
      [RANDOM, await lockFor(other, RANDOM), { add: 1 }],
      [RANDOM + NULL, (await lockFor(binary, RANDOM)).replaceAll("\n", "\r\n"), { add: 1 }],
      [DATA, entry(`${host}/hashicorp/local`, "1.0.0", FOR_A_MAC), { add: 1, destroy: 2 }],
    ] as const;
    for (const [main, lock, counts] of steps) {
      const planned = await planner.plan({ "app/main.tf": planner.backend + main, [LOCK]: lock }, { binary });
      expect(planned).toMatchObject({ summary: { counts } });
      expect(await planned.apply()).toMatchObject({ kind: "applied" });
    }
  });

  test.each([
    ["a stale version", entry(`${host}/hashicorp/random`, "3.1.0", FOR_A_MAC), "no longer allows"],
    ["no checksum for this platform", entry(`${host}/hashicorp/random`, "3.9.0", FOR_A_MAC), "no checksum"],
    ["a missing entry, under `require_lock_file`", "# None\n", "Nothing pins"],
  ])("the commands in the refusal of %s repair it", async (cause, lock, said) => {
    const planner = await startPlanner();
    await planner.worker();
    const required = 'terraform {\n required_providers {\n random = { version = "3.9.0" }\n }\n}\n';
    const files = { "app/main.tf": planner.backend + required + RANDOM, [LOCK]: lock };
    const refused = await planner.plan(files, { binary, requireLockFile: true });
    expect(refused.said).toContain(said);

    const [, init, command] = /Run `(.+?)`, then `(.+?)`, and commit `app\/\.terraform\.lock\.hcl`/.exec(refused.said);
    expect(command).toBe(`${binary} -chdir=app providers lock -platform=${PLATFORM} -platform=darwin_arm64`);
    const mirror = await scratch();
    for (const platform of new Set([PLATFORM, "darwin_arm64"])) {
      const place = join(host, "hashicorp/random/3.9.0");
      await cp(join(MIRROR, place, PLATFORM), join(mirror, place, platform), { recursive: true });
    }
    const { root, env } = await laptop(files);
    const type = (line, ...more) => execa(binary, [...line.split(" ").slice(1), ...more], { cwd: root, env });
    // That one works on the Mac whose checksum the file has.
    if (!cause.startsWith("no checksum")) await type(init);
    await type(command, `-fs-mirror=${mirror}`);
    const repaired = { [LOCK]: await readFile(join(root, LOCK), "utf8") };
    expect(await planner.plan(repaired, { binary, requireLockFile: true })).toMatchObject({ kind: "planned" });
  });

  test("a lock file with a merge conflict is named as the cause", async () => {
    const planner = await startPlanner();
    await planner.worker();
    const refused = await planner.plan(
      { "app/main.tf": planner.backend + RANDOM, [LOCK]: "<<<<<<< HEAD\n" },
      { binary },
    );
    expect(refused.said).toContain("lock file cannot be read");
  });

  test("an apply refuses a provider that has changed since a plan without a lock file", async () => {
    const [mirror, place] = [await scratch(), join(host, "hashicorp/null/3.3.0", PLATFORM)];
    await cp(join(MIRROR, place), join(mirror, place), { recursive: true });
    const planner = await startPlanner({ provider_mirror: mirror });
    await planner.worker();
    const planned = await planner.plan({ "app/main.tf": planner.backend + NULL }, { binary });
    await writeFile(join(mirror, place, "added"), "");
    expect(await planned.apply()).toMatchObject({ kind: "failed" });
    await rm(join(mirror, place, "added"));
    expect(await planned.apply()).toMatchObject({ kind: "applied" });
  });

  test("a plan's own code cannot change the lock file that `init` completed", async () => {
    const planner = await startPlanner();
    await planner.worker();
    const writer = 'data "external" "a" { program = ["sh", "-c", "echo >> .terraform.lock.hcl; echo {}"] }\n';
    const refused = await planner.plan({ "app/main.tf": planner.backend + DATA + writer, [LOCK]: "" }, { binary });
    expect(refused.said).toContain("The plan changed the stack's own configuration");
  });
});
