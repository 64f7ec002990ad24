import { mkdir, readdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { which } from "../../../src/toolchain/which.ts";
import { binaryAsset, downloadBinary } from "../../../worker/downloads/binaries.ts";
import { DownloadCache } from "../../../worker/downloads/cache.ts";
import { binaryRelease, PLATFORM, startMirror, trusting } from "../../support/releases.ts";
import { scratch, writeFiles } from "../support/bench.ts";

const ASSET = `/tofu/v1.9.0/tofu_1.9.0_${PLATFORM}.zip`;

async function download(product, version, mirror) {
  const { binary_mirrors: binaryMirrors, binary_keys: binaryKeys } = await trusting(mirror);
  const root = await scratch();
  const result = downloadBinary(
    { product, version, sources: { binaryMirrors, binaryKeys } },
    new DownloadCache(root),
    () => {},
    new AbortController().signal,
  );
  return { root, result: await result.catch((error) => error) };
}

test("without a mirror, the addresses are the official ones", () => {
  const urls = ["tofu", "terraform", "terragrunt"].flatMap((product) => {
    const { file, sums, signatures } = binaryAsset(product, "1.2.3", {}, { os: "darwin", arch: "arm64" });
    return [file, sums, ...signatures].map(({ url }) => url);
  });
  expect(urls).toEqual([
    "https://github.com/opentofu/opentofu/releases/download/v1.2.3/tofu_1.2.3_darwin_arm64.zip",
    "https://github.com/opentofu/opentofu/releases/download/v1.2.3/tofu_1.2.3_SHA256SUMS",
    "https://github.com/opentofu/opentofu/releases/download/v1.2.3/tofu_1.2.3_SHA256SUMS.gpgsig",
    "https://releases.hashicorp.com/terraform/1.2.3/terraform_1.2.3_darwin_arm64.zip",
    "https://releases.hashicorp.com/terraform/1.2.3/terraform_1.2.3_SHA256SUMS",
    "https://releases.hashicorp.com/terraform/1.2.3/terraform_1.2.3_SHA256SUMS.sig",
    "https://releases.hashicorp.com/terraform/1.2.3/terraform_1.2.3_SHA256SUMS.72D7468F.sig",
    "https://github.com/gruntwork-io/terragrunt/releases/download/v1.2.3/terragrunt_darwin_arm64",
    "https://github.com/gruntwork-io/terragrunt/releases/download/v1.2.3/SHA256SUMS",
    "https://github.com/gruntwork-io/terragrunt/releases/download/v1.2.3/SHA256SUMS.gpgsig",
  ]);
});

test.each([
  ["a changed byte", (file) => ((file[40] ^= 1), file), "DownloadRefused", "does not match"],
  ["a missing file", () => undefined, "DownloadRefused", "answered 404"],
  [
    "a file that is too large",
    () => (to) => to.writeHead(200, { "content-length": 2 ** 30 }).write("x"),
    "DownloadRefused",
    "larger than",
  ],
  [
    "a circle of redirects",
    () => (to) => to.writeHead(302, { location: ASSET }).end(),
    "DownloadRefused",
    "redirects too often",
  ],
  [
    "a transfer that is cut",
    () => (to) => to.write("x", () => to.destroy()),
    "DownloadUnreachable",
    "could not be fetched",
  ],
])("%s leaves nothing in the cache", async (_, spoil, name, said) => {
  const mirror = await startMirror(await binaryRelease("tofu", "1.9.0", "#!/bin/sh\n"));
  mirror.files[ASSET] = spoil(mirror.files[ASSET]);
  const { root, result } = await download("tofu", "1.9.0", mirror);
  expect(result).toMatchObject({ name, message: expect.stringContaining(said) });
  expect(await readdir(root)).toEqual([]);
});

test("with no package manager, the demo downloads the real OpenTofu, once", async () => {
  const mirror = await startMirror(await binaryRelease("tofu", "1.11.5"));
  const root = await scratch();
  await mkdir(join(root, "bin"));
  for (const name of ["git", "redis-server"]) await symlink(which(name, process.env.PATH), join(root, "bin", name));
  await writeFiles(root, { "operator.yml": JSON.stringify(await trusting(mirror)) });
  const program = `
    import { ensureDemoTools } from "./dist/src/demo/tools.js";
    await ensureDemoTools(process.env, console.log);
    console.log((await ensureDemoTools(process.env, console.log)).value.path);`;
  const env = {
    PATH: join(root, "bin"),
    HOME: root,
    XDG_CACHE_HOME: root,
    PLANLOCK_CONFIG: join(root, "operator.yml"),
  };
  const { stdout } = await execa(process.execPath, ["--input-type=module", "--eval", program], { env, lines: true });
  expect(stdout).toEqual([expect.stringMatching(/^Downloading OpenTofu 1.11.5 from 127/), expect.any(String)]);
  expect(which("tofu", stdout[1])).toContain(join(root, "planlock/downloads/tofu-1.11.5-"));
});
