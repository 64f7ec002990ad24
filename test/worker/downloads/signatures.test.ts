import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readOperatorFile } from "../../../src/config/operator/operator.ts";
import { cachedReleases, downloadBinary } from "../../../worker/downloads/binaries.ts";
import { DownloadCache } from "../../../worker/downloads/cache.ts";
import { MAKERS } from "../../../worker/downloads/makers-keys.ts";
import { checkSignature } from "../../../worker/downloads/signatures.ts";
import { binaryRelease, PLATFORM, startMirror } from "../../support/releases.ts";
import { scratch, writeFiles } from "../support/bench.ts";

/* Every key and signature here is made by real gpg, in the shapes that the makers' have. */

const { signal } = new AbortController();
const SUMS = "/tofu/v1.9.0/tofu_1.9.0_SHA256SUMS";
const SIGNATURE = `${SUMS}.gpgsig`;
let home, own, stranger;

async function gpg(args, { input = "", on = "" } = {}) {
  const clock = on === "" ? [] : ["--faked-system-time", `${on}T000000!`];
  const flags = ["--homedir", home, "--batch", "--pinentry-mode", "loopback", "--passphrase", "", ...clock];
  const options = { input, encoding: "buffer", stripFinalNewline: false };
  return Buffer.from((await execa("gpg", [...flags, ...args], options)).stdout);
}

async function newKey(name, { algorithm = "ed25519", usage = "sign", expires = "never", on = "" } = {}) {
  const status = await gpg(["--status-fd", "1", "--quick-generate-key", name, algorithm, usage, expires], { on });
  const [, id] = /KEY_CREATED \w (\w+)/.exec(String(status));
  return {
    id,
    exported: async () => String(await gpg(["--armor", "--export", id])),
    sign: (input, { flags = [], ...rest } = {}) => gpg(["-u", id, ...flags, "--detach-sign"], { input, ...rest }),
  };
}

beforeAll(async () => {
  home = await mkdtemp(join(tmpdir(), "gpg-"));
  [own, stranger] = [await newKey("Own"), await newKey("Stranger")];
});
afterAll(async () => {
  await execa("gpgconf", ["--homedir", home, "--kill", "gpg-agent"]);
  await rm(home, { recursive: true, force: true });
});

/** A mirror with one release, which `own` has signed, and a worker that trusts that key for every program. */
async function site(product = "tofu", version = "1.9.0", content = "#!/bin/sh\n") {
  const mirror = await startMirror(await binaryRelease(product, version, content));
  const [, sums, signature] = Object.keys(mirror.files);
  mirror.files[signature] = await own.sign(mirror.files[sums]);
  const root = await scratch();
  const cache = new DownloadCache(root);
  const trusted = { [product]: [await own.exported()] };
  const sources = (binaryKeys = trusted) => ({ binaryMirrors: mirror.mirrors, binaryKeys });
  return {
    ...mirror,
    root,
    cache,
    cached: (keys?) => cachedReleases(product, sources(keys), cache),
    get: (keys?) => downloadBinary({ product, version, sources: sources(keys) }, cache, () => {}, signal),
  };
}

test("gpg finds in the pinned keys the fingerprints that their makers publish", async () => {
  const shown = async (input) => String(await gpg(["--with-colons", "--show-keys"], { input }));
  const primaries = async ({ keys }) =>
    (await Promise.all(keys.map(shown))).flatMap((text) =>
      [...text.matchAll(/^pub:.*\nfpr:+(\w+)/gm)].map(([, id]) => id),
    );
  const hashiCorp = "C874011F0AB405110D02105534365D9472D7468F";
  expect(await primaries(MAKERS.tofu)).toEqual(["E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80"]);
  expect(await primaries(MAKERS.terraform)).toEqual([hashiCorp, hashiCorp]);
  expect(await primaries(MAKERS.terragrunt)).toEqual(["68C80F86DF98E710C0F22E2E577774ACA847CC49"]);
});

test.each([
  ["tofu", "20240110", "0C0AF313E5FD9F80"],
  ["terraform", "20210506", "C820C6D5CD27AB87"],
  ["terraform", "20290101", "C820C6D5CD27AB87"],
  ["terragrunt", "20260401", "577774ACA847CC49"],
])("the library takes a pinned key of %s to have been fit for signing on %s", async (product, day, id) => {
  const { readKey } = await import("openpgp");
  const date = new Date(day.replace(/(....)(..)(..)/, "$1-$2-$3"));
  const signingKeys = MAKERS[product].keys.map(async (armoredKey) =>
    (await (await readKey({ armoredKey })).getSigningKey(undefined, date)).getKeyID().toHex().toUpperCase(),
  );
  expect(await Promise.any(signingKeys)).toBe(id);
});

test.each([
  ["no signature", (files) => delete files[SIGNATURE], /gpgsig` is not there.*runs no download that is unsigned/],
  ["an empty signature", (files) => void (files[SIGNATURE] = ""), /is no OpenPGP signature/],
  ["a login page", (files) => void (files[SIGNATURE] = "<html>Sign in</html>"), /is no OpenPGP signature/],
  ["a signature that is cut", (files) => void (files[SIGNATURE] = files[SIGNATURE].subarray(0, 60)), /is no OpenPGP/],
  ["changed checksums", (files) => void (files[SUMS] += "\n"), /does not hold: .*digest did not match/],
  [
    "a stranger's signature",
    async (files) => void (files[SIGNATURE] = await stranger.sign(files[SUMS])),
    /signed by the key `\w{16}`, which is not OpenTofu's.*`binary_keys.tofu`/,
  ],
  [
    "the signature of another file",
    async (files) => void (files[SIGNATURE] = await own.sign("other")),
    /does not hold/,
  ],
  [
    "another file with its signature inside",
    async (files) => void (files[SIGNATURE] = await gpg(["-u", own.id, "--sign"], { input: "other" })),
    /is no OpenPGP signature/,
  ],
])("with %s, the binary is not even fetched", async (_, spoil, said) => {
  const { files, get, requests, root } = await site();
  await spoil(files);
  const { name, problem } = await get().catch((error) => error);
  expect([name, `${problem?.summary} ${problem?.remedy}`]).toEqual(["DownloadRefused", expect.stringMatching(said)]);
  expect(requests.filter(({ path }) => path.endsWith(".zip"))).toEqual([]);
  expect(await readdir(root)).toEqual([]);
});

test("a mirror's key counts only where the operator names it, and only for that program", async () => {
  const { get } = await site();
  await expect(get({})).rejects.toThrow("which is not OpenTofu's");
  await expect(get({ terraform: [await own.exported()] })).rejects.toThrow("which is not OpenTofu's");
  await expect(get({ tofu: [(await own.exported()).replace(/\n\n.{20}/, "\n\n")] })).rejects.toThrow("cannot be read");
  expect(await get()).toMatchObject({ main: "tofu" });
});

test("the signed checksums of another release do not pass for this one's", async () => {
  const { files, get } = await site();
  const [archive, sums] = Object.values(await binaryRelease("tofu", "1.6.0", "old"));
  const asset = `/tofu/v1.9.0/tofu_1.9.0_${PLATFORM}.zip`;
  Object.assign(files, { [asset]: archive, [SUMS]: sums, [SIGNATURE]: await own.sign(sums) });
  await expect(get()).rejects.toThrow("has no checksum for");
});

test.each([
  ["v1.1.3", /^terragrunt$/],
  ["v1.0.0", /is signed, but calls itself `v1.0.0`/],
  ["alpha-2026020401", /is signed, but calls itself `alpha-2026020401`/],
  ["", /does not say which release it is/],
])("Terragrunt's checksums name no version, so 1.1.3 is asked, and answers %j", async (answer, said) => {
  const { get } = await site("terragrunt", "1.1.3", `#!/bin/sh\necho terragrunt version ${answer}\n`);
  expect(await get().then(({ main }) => main, String)).toMatch(said);
});

test("Terraform's signature may have its key's id in its name, and an outage is not taken for its absence", async () => {
  const { files, get } = await site("terraform", "1.9.8");
  const sums = "/terraform/1.9.8/terraform_1.9.8_SHA256SUMS";
  files[`${sums}.72D7468F.sig`] = await own.sign(files[sums], { flags: ["--armor"] });
  files[`${sums}.sig`] = (response) => response.writeHead(503).end();
  await expect(get()).rejects.toMatchObject({ name: "DownloadUnreachable" });
  delete files[`${sums}.sig`];
  expect(await get()).toMatchObject({ main: "terraform" });
});

test("what the cache has from before signatures, or from a key that is no longer trusted, is not used", async () => {
  const { cache, cached, files, get, requests } = await site();
  await cache.obtain(
    "tofu-1.9.0",
    ["tofu", "1.9.0", `tofu_1.9.0_${PLATFORM}.zip`],
    (directory) =>
      writeFiles(directory, { tofu: "old" }).then(() => ({ sha256: "old", main: "tofu", files: ["tofu"] })),
    signal,
  );
  expect(await cached({})).toEqual([]);
  await expect(get({})).rejects.toThrow("which is not OpenTofu's");

  const download = await get();
  expect([await cached(), await cached({})]).toEqual([["1.9.0"], []]);
  await expect(get({})).rejects.toThrow("which is not OpenTofu's");
  delete files[SIGNATURE];
  requests.length = 0;
  expect([await get(), requests]).toEqual([download, []]);
});

const check = (signature, keys) =>
  checkSignature({ title: "it", content: Buffer.from("sums"), signature }, "terraform", keys).then(
    () => "good",
    String,
  );

test("as with HashiCorp's key, a subkey's signature outlives the key's expiry and its renewal", async () => {
  const key = await newKey("Renewed", { usage: "cert", expires: "2y", on: "20200101" });
  await gpg(["--quick-add-key", key.id, "rsa2048", "sign", "2y"], { on: "20200101" });
  const [first, early] = [await key.exported(), await key.sign("sums", { on: "20200601" })];
  const weak = await key.sign("sums", { on: "20200601", flags: ["--digest-algo", "SHA1"] });
  for (const subkeys of [[], ["*"]]) await gpg(["--quick-set-expire", key.id, "3y", ...subkeys], { on: "20211101" });
  const [renewed, late] = [await key.exported(), await key.sign("sums", { on: "20230601" })];

  expect([await check(early, [renewed, first]), await check(late, [first, renewed])]).toEqual(["good", "good"]);
  expect(await check(late, [first])).toMatch(/does not hold: .*expired/);
  expect(await check(weak, [first])).toMatch(/does not hold: .*SHA1/);
});

test("the operator's file takes a key as gpg prints it, and refuses a path, a secret key and two keys in one", async () => {
  const root = await scratch();
  async function read(key) {
    const yaml = `binary_keys:\n  tofu: |\n${key.replace(/^/gm, "    ")}\n`;
    await writeFiles(root, { "operator.yml": yaml.replaceAll("\n", "\r\n") });
    return readOperatorFile(join(root, "operator.yml"));
  }
  const { value } = await read(await own.exported());
  expect(await check(await own.sign("sums"), value.binaryKeys.tofu)).toBe("good");
  const secret = String(await gpg(["--armor", "--export-secret-keys", own.id]));
  for (const wrong of ["/etc/key.asc", secret, (await own.exported()) + (await stranger.exported())]) {
    const { problems } = await read(wrong);
    expect(problems).toMatchObject([{ remedy: expect.stringContaining("gpg --armor --export") }]);
    expect(JSON.stringify(problems)).not.toContain(secret.split("\n")[2].slice(0, 20));
  }
});
