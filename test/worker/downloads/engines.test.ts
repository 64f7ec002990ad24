import { chmod, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { THIS_PLATFORM } from "../../../worker/downloads/binaries.ts";
import { DownloadCache } from "../../../worker/downloads/cache.ts";
import { downloadEngine } from "../../../worker/downloads/engines.ts";
import { findEngine, whyNotAsPlanned } from "../../../worker/engines/find-engine.ts";
import { startStandIn } from "../../support/github/stand-in.ts";
import { engineRelease, PLATFORM, sha256, startMirror, zip } from "../../support/releases.ts";
import { scratch } from "../support/bench.ts";

const ARCHIVE = zip({ program: "#!/bin/sh\necho one\n" });
const NAME = `terragrunt-iac-engine_rpc_v1.0.0_${PLATFORM}.zip`;
let github;

beforeAll(async () => void (github = await startStandIn({ directory: "/tmp", permissions: {}, events: [] })));
afterAll(() => github.stop());
beforeEach(() => {
  github.fault = undefined;
  github.releaseRequests.length = 0;
  github.releases.splice(0, Infinity, engineRelease("acme/engine", "v1.0.0", ARCHIVE));
});

const choice = (overrides = {}) => {
  const source = `${github.environment.GHE_HOST}/acme/engine`;
  return { source, type: "rpc", version: "v1.0.0", sha256: null, ...overrides };
};
const transfers = () => github.releaseRequests.filter(({ path }) => /\/download\/.*\.zip$/.test(path));

async function sources({ token, platform = THIS_PLATFORM } = {}) {
  const root = await scratch();
  const place = { cache: new DownloadCache(root), github: { url: github.url, token }, platform };
  const get = (overrides) => downloadEngine(choice(overrides), place, () => {}, new AbortController().signal);
  return { root, get, cache: place.cache };
}

test("eight processes that want one engine at once download it once", async () => {
  const root = await scratch();
  const program = `
    import { once } from "node:events";
    import { THIS_PLATFORM as platform } from "./dist/worker/downloads/binaries.js";
    import { DownloadCache } from "./dist/worker/downloads/cache.js";
    import { downloadEngine } from "./dist/worker/downloads/engines.js";
    const { root, choice, url } = JSON.parse(process.argv[1]);
    process.send("ready");
    await once(process, "message");
    const sources = { cache: new DownloadCache(root), github: { url }, platform };
    const { directory, main } = await downloadEngine(choice, sources, () => {}, new AbortController().signal);
    console.log(directory + "/" + main);`;
  const given = JSON.stringify({ root, choice: choice(), url: github.url });
  const children = Array.from({ length: 8 }, () =>
    execa(process.execPath, ["--input-type=module", "--eval", program, given], { ipc: true }),
  );
  await Promise.all(children.map((child) => child.getOneMessage()));
  await Promise.all(children.map((child) => child.sendMessage("go")));
  const files = new Set((await Promise.all(children)).map(({ stdout }) => stdout));

  expect(transfers()).toHaveLength(1);
  expect(files.size).toBe(1);
  expect((await execa([...files][0])).stdout).toBe("one");
  expect(await readdir(root)).toHaveLength(1);
});

const changed = Buffer.from(ARCHIVE.toString("latin1").replace("echo one", "echo onf"), "latin1");
const republish = (archive) => void github.releases.push(engineRelease("acme/engine", "v1.0.0", archive));

test.each([
  ["a changed byte", () => void (github.releases[0].assets[NAME] = changed), "does not match the release's SHA256SUMS"],
  [
    "a changed byte and checksum, against `sha256`",
    () => (republish(changed), { sha256: sha256(ARCHIVE) }),
    `has the SHA-256 \`${sha256(changed)}\``,
  ],
  [
    "an asset that SHA256SUMS does not list",
    () => void (github.releases[0].assets["terragrunt-iac-engine_rpc_v1.0.0_SHA256SUMS"] = ""),
    "has no checksum for",
  ],
  ["a release without SHA256SUMS", () => void (github.releases[0].assets = { [NAME]: ARCHIVE }), "SHA256SUMS` in"],
  ["a version that was never released", () => ({ version: "v9" }), "Release `v9` of"],
  ["what is no archive", () => republish(Buffer.from("text")), "cannot be unpacked"],
  ["a name that leads outside", () => republish(zip({ "../../out": "" })), "cannot be unpacked"],
  ["a link", () => republish(zip({ engine: "elsewhere" }, 0o120777)), "it holds a link"],
  ["files of which none is the engine", () => republish(zip({ a: "", b: "" })), "which of its files"],
])("refuses %s, and leaves nothing in the cache", async (_, spoil, said) => {
  const { root, get } = await sources();
  const refusal = await get(spoil()).catch((error) => error);
  expect(refusal).toMatchObject({ name: "DownloadRefused", message: expect.stringContaining(said) });
  expect(refusal.problem.remedy.includes("PLANLOCK_ENGINE_TOKEN")).toBe(said.startsWith("Release"));
  expect(await readdir(root)).toEqual([]);
});

test("an outage is worth another attempt, and a cached engine needs no GitHub", async () => {
  const { get } = await sources();
  const download = await get();
  github.fault = () => ({ status: 503 });
  expect(await get()).toEqual(download);
  await expect(get({ version: null })).rejects.toMatchObject({ name: "DownloadUnreachable" });
});

test("a cached engine is still held to `sha256`, and is replaced when it has changed on disk", async () => {
  const { get } = await sources();
  const file = join((await get()).directory, "program");
  await expect(get({ sha256: "0".repeat(64) })).rejects.toThrow("has the SHA-256");
  await chmod(file, 0o755);
  await writeFile(file, "#!/bin/sh\necho two\n");
  await get();
  expect(await readFile(file, "utf8")).toContain("echo one");
  expect(transfers()).toHaveLength(2);
});

test("finds the latest release, for another platform and type, and drops `terragrunt-` from the name", async () => {
  const archive = zip({ "index.js": "export default {}" });
  const options = { type: "shared", platform: "plan9_mips" };
  for (const tag of ["v1.0.0", "v1.1.0+a"])
    github.releases.push(engineRelease("acme/terragrunt-x", tag, archive, options));
  const { get } = await sources({ platform: { os: "plan9", arch: "mips" } });
  const source = `${github.environment.GHE_HOST}/acme/terragrunt-x`;
  expect(await get({ source, type: "shared", version: null })).toMatchObject({
    version: "v1.1.0+a",
    sha256: sha256(archive),
    main: "engine.mjs",
  });
});

test("a plan is applied on another platform only while one SHA256SUMS lists both assets", async () => {
  const sums = "terragrunt-iac-engine_rpc_v1.0.0_SHA256SUMS";
  const [{ assets }] = github.releases;
  const other = engineRelease("acme/engine", "v1.0.0", changed, { platform: "plan9_mips" }).assets;
  Object.assign(assets, other, { [sums]: assets[sums] + other[sums] });
  const { cache } = await sources();
  const on = (platform) => {
    const place = { cache, github: { url: github.url }, platform };
    return { sources: place, allow: ["*/acme/*"], say() {}, signal: new AbortController().signal };
  };
  const here = on(THIS_PLATFORM);
  const { used: recorded } = await findEngine(choice(), on({ os: "plan9", arch: "mips" }));
  const { used } = await findEngine(choice(), here);
  expect(await whyNotAsPlanned(used, recorded, here)).toBeUndefined();
  expect((await whyNotAsPlanned(used, { ...recorded, platform: PLATFORM }, here)).summary).toContain("changed since");
  assets[sums] = assets[sums].replace(recorded.sha256, "0".repeat(64));
  expect((await whyNotAsPlanned(used, recorded, here)).summary).toContain(
    `\`plan9_mips\`. This worker is \`${PLATFORM}\``,
  );
});

test("a private release needs the token, which goes to the App's own GitHub and to no other host", async () => {
  github.releases[0].token = "CANARY";
  await expect((await sources()).get()).rejects.toMatchObject({
    problem: { remedy: expect.stringContaining("PLANLOCK_ENGINE_TOKEN") },
  });
  expect(await (await sources({ token: "CANARY" })).get({ version: null })).toMatchObject({ version: "v1.0.0" });

  const storage = await startMirror();
  github.fault = ({ path }) => path.includes("/assets/") && { status: 302, headers: { location: `${storage.url}/a` } };
  await expect((await sources({ token: "CANARY" })).get()).rejects.toThrow("answered 404");
  expect(storage.requests).toEqual([{ path: "/a", authorization: undefined }]);

  // Any other host is spoken to over TLS, which this one cannot answer.
  const source = `${new URL(storage.url).host}/acme/engine`;
  await expect((await sources({ token: "CANARY" })).get({ source })).rejects.toMatchObject({
    name: "DownloadUnreachable",
  });
  expect(storage.requests).toHaveLength(1);
});

test("forgets what nothing has used for 30 days, and touches nothing else in its directory", async () => {
  const { root, get, cache } = await sources();
  await get();
  await writeFile(join(root, "notes.txt"), "");
  await cache.prune(Date.now() + 29 * 86_400_000);
  expect(await readdir(root)).toHaveLength(2);
  await cache.prune(Date.now() + 31 * 86_400_000);
  expect(await readdir(root)).toEqual(["notes.txt"]);
});
