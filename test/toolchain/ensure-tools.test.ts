import { existsSync } from "node:fs";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { ensureTools } from "../../src/toolchain/ensure-tools.ts";
import { versionOn } from "../../src/toolchain/search-path.ts";
import { isAtLeast, TEST_PROVIDERS, type ToolName } from "../../src/toolchain/tools.ts";
import { scratch, writeProgram } from "./scratch.ts";

/** Shell that puts a tofu which only knows its version into the directory in $prefix. */
const INSTALL_TOFU = `mkdir -p "$prefix/bin"
printf '#!/bin/sh\\necho OpenTofu v1.11.5\\n' > "$prefix/bin/tofu"
chmod +x "$prefix/bin/tofu"`;

const CONDA = `prefix=$4\n${INSTALL_TOFU}`;

/** A machine whose PATH has only the programs given here. Each records its arguments. */
async function machine(programs: Record<string, string>) {
  const root = await scratch();
  const [bin, directory, log] = [join(root, "bin"), join(root, "cache"), join(root, "calls")];
  const said: string[] = [];
  const install = (name: string, script: string) =>
    writeProgram(join(bin, name), `PATH=/usr/bin:/bin root='${root}'\necho "${name} $*" >> '${log}'\n${script}`);
  await writeFile(log, "");
  for (const [name, script] of Object.entries(programs)) await install(name, script);
  return {
    bin,
    directory,
    said,
    install,
    calls: async () => (await readFile(log, "utf8")).split("\n").filter((call) => /^\S+ (?!--version)/.test(call)),
    ensure: (...names: ToolName[]) => ensureTools(names, (line) => said.push(line), { path: bin, directory }),
  };
}

async function tofuVersion(result: Awaited<ReturnType<typeof ensureTools>>) {
  return result.ok ? versionOn(result.value.path, "tofu") : result.problems;
}

test.each([
  ["2.38.0", "2.38", true],
  ["2.100.1", "2.38", true],
  ["2.9.5", "2.38", false],
  ["10.0.0", "6.2", true],
  ["6.0.16", "6.2", false],
])("is %s at least %s: %s", (version, oldest, expected) => {
  expect(isAtLeast(version, oldest)).toBe(expected);
});

test("uses what is on PATH when it is good enough", async () => {
  const { ensure, bin, said } = await machine({
    git: "echo 'git version 2.39.5 (Apple Git-154)'",
    "redis-server": "echo 'Redis server v=7.0.15 sha=00000000:0'",
    micromamba: CONDA,
  });
  expect(await ensure("git", "redis-server")).toEqual({ ok: true, value: { path: bin } });
  expect(said).toEqual([]);
});

test.each(["micromamba", "mamba", "conda"])("replaces an old program once, with %s and conda-forge", async (name) => {
  const { ensure, calls, directory, said } = await machine({ tofu: "echo OpenTofu v1.6.2", [name]: CONDA });
  expect(await tofuVersion(await ensure("tofu"))).toBe("1.11.5");
  expect(await tofuVersion(await ensure("tofu"))).toBe("1.11.5");
  expect(await calls()).toEqual([
    `${name} create --yes --prefix ${directory}/opentofu-1.11.5 --override-channels --channel conda-forge opentofu==1.11.5`,
  ]);
  expect(said).toEqual([`Installing OpenTofu with ${name}...`]);
});

test.each([
  ["pixi", `[ "$1" = add ] || exit 0\nprefix="$(dirname "$3")/.pixi/envs/default"\n${INSTALL_TOFU}`],
  ["brew", `prefix="$root/keg"\n[ "$1" = install ] || exec echo "$prefix"\n${INSTALL_TOFU}`],
])("installs with %s, when an earlier manager fails", async (name, script) => {
  const { ensure } = await machine({ micromamba: "exit 1", [name]: script });
  expect(await tofuVersion(await ensure("tofu"))).toBe("1.11.5");
});

test("installs once when asked by several at a time", async () => {
  const { ensure, calls } = await machine({ micromamba: `sleep 0.3\n${CONDA}` });
  const results = await Promise.all([ensure("tofu"), ensure("tofu"), ensure("tofu")]);
  expect(await Promise.all(results.map(tofuVersion))).toEqual(["1.11.5", "1.11.5", "1.11.5"]);
  expect(await calls()).toHaveLength(1);
});

test("starts afresh after an interrupted install, and after a damaged one", async () => {
  const { ensure, install, calls, directory } = await machine({ conda: `${CONDA}\ntouch "$4/part"\nkill -KILL $$` });
  expect((await ensure("tofu")).ok).toBe(false);
  await install("conda", CONDA);
  expect(await tofuVersion(await ensure("tofu"))).toBe("1.11.5");
  expect(existsSync(join(directory, "opentofu-1.11.5", "part"))).toBe(false);

  await rm(join(directory, "opentofu-1.11.5", "bin", "tofu"));
  expect(await tofuVersion(await ensure("tofu"))).toBe("1.11.5");
  expect(await calls()).toHaveLength(3);
});

test("without a package manager, says in one message what to install", async () => {
  const { ensure } = await machine({ git: "echo git version 2.30.2" });
  expect(await ensure("git", "redis-server", "test-providers")).toEqual({
    ok: false,
    problems: [
      {
        summary:
          "Planlock needs Git 2.38 or later (`git` is 2.30.2) and Redis 6.2 or later (`redis-server` was not found).",
        remedy: expect.stringContaining("micromamba, mamba, conda, pixi and Homebrew"),
      },
    ],
  });
});

test("quotes a package manager that fails, and does not trust one that installs nothing", async () => {
  const { ensure } = await machine({ micromamba: "echo 'No space left on device' >&2; exit 1", conda: "" });
  expect(await ensure("tofu")).toMatchObject({
    problems: [{ summary: expect.stringMatching(/micromamba failed: No space left on device\n.*conda failed/) }],
  });
});

test("has OpenTofu fetch the providers where there is no conda-forge", async () => {
  const providers = Object.entries(TEST_PROVIDERS).map((provider) => provider.join("/"));
  const tofu = providers.map((path) => `mkdir -p "$TF_DATA_DIR/providers/registry.opentofu.org/hashicorp/${path}"`);
  const { ensure } = await machine({ tofu: tofu.join("\n") });
  const result = await ensure("test-providers");
  const mirror = (result.ok && result.value.mirror) || "";
  expect(existsSync(join(mirror, "registry.terraform.io", "hashicorp", providers[0]!))).toBe(true);
});

test.each(["tofu", "terraform"] as const)(
  "tests get a recent %s that finds the providers in the mirror",
  async (name) => {
    const path = process.env.PATH ?? "";
    expect(isAtLeast((await versionOn(path, name)) ?? "0", name === "tofu" ? "1.11" : "1.15")).toBe(true);
    const cwd = join(await scratch(), "stack");
    await mkdir(cwd);
    await writeFile(join(cwd, "main.tf"), 'resource "null_resource" "a" {}\n');
    const { stdout } = await execa(name, ["init", "-no-color", `-plugin-dir=${process.env.PLANLOCK_TEST_MIRROR}`], {
      cwd,
    });
    expect(stdout).toContain(`hashicorp/null v${TEST_PROVIDERS.null}`);
  },
);
