import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { EnginePins } from "../../../src/server/engine-pins/pins.ts";
import { DownloadCache } from "../../../worker/downloads/cache.ts";
import { downloadEngine } from "../../../worker/downloads/engines.ts";
import { ENGINES, testDatabase } from "../../support/databases.mjs";
import { startStandIn } from "../../support/github/stand-in.ts";
import { engineRelease, sha256, zip } from "../../support/releases.ts";
import { scratch } from "../support/bench.ts";

const { signal } = new AbortController();
const archive = (build, arch = "amd64") => zip({ program: `${build} for ${arch}` });

describe.each(ENGINES)("pins in %s", (kind) => {
  let github, opened, pins;
  let count = 0;
  beforeAll(async () => {
    github = await startStandIn({ directory: "/tmp", permissions: {}, events: [] });
    opened = await testDatabase(kind);
    pins = new EnginePins(opened.database);
  });
  afterAll(() => Promise.all([github.stop(), opened.remove()]));

  /** An engine of the test's own, with one release for two platforms. */
  function newEngine() {
    const repository = `acme/engine-${++count}`;
    const engine = { source: `${github.environment.GHE_HOST}/${repository}`, type: "rpc", version: "v1" };
    function publish(build) {
      const [release, { assets }] = ["amd64", "arm64"].map((arch) =>
        engineRelease(repository, "v1", archive(build, arch), { platform: `linux_${arch}` }),
      );
      const [name, sums] = Object.keys(assets);
      Object.assign(release.assets, { [name]: assets[name], [sums]: release.assets[sums] + assets[sums] });
      github.releases.splice(0, Infinity, release);
    }
    async function worker(arch = "amd64") {
      const sources = {
        cache: new DownloadCache(await scratch()),
        github: { url: github.url },
        platform: { os: "linux", arch },
        pinEngine: (found) => pins.pin(engine, found),
      };
      return async (own = null) => (await downloadEngine({ ...engine, sha256: own }, sources, () => {}, signal)).sha256;
    }
    const accept = (build) =>
      pins.accept({ ...engine, platform: "linux_amd64", sha256: sha256(archive(build)), by: "o" });
    publish("first");
    return { engine, publish, worker, accept };
  }
  const [FIRST, SECOND] = [sha256(archive("first")), sha256(archive("second"))];

  test("a replaced release is refused on a new worker, on another platform, and with a `sha256` that names it", async () => {
    const { publish, worker } = newEngine();
    const [early, late] = [await worker(), await worker()];
    await early();
    publish("second");
    await expect(late()).rejects.toThrow(`pinned to the SHA-256 \`${FIRST}\`, and now has \`${SECOND}\``);
    await expect(late(SECOND)).rejects.toThrow("has changed");
    await expect((await worker("arm64"))()).rejects.toThrow("has changed. For `linux_arm64`");
    expect(await early()).toBe(FIRST);
    publish("first");
    expect(await late()).toBe(FIRST);
  });

  test("after an acceptance, a worker that has the former bytes gets the new ones", async () => {
    const { publish, worker, accept } = newEngine();
    expect(await accept("second")).toBe(false);
    const get = await worker();
    await get();
    publish("second");
    expect(await accept("second")).toBe(true);
    expect(await get()).toBe(SECOND);
    await expect(get(FIRST)).rejects.toThrow("and the engine's `sha256` is");
  });

  test("of several first uses at once, one wins for all, however the source is spelt", async () => {
    const { source, type } = newEngine().engine;
    const answers = await Promise.all(
      [source, source.toUpperCase(), source, source].map((spelt, index) => {
        const found = { version: "v1", platform: "linux_amd64", sha256: sha256(`${index}`), others: [] };
        return pins.pin({ source: spelt, type }, found);
      }),
    );
    expect(new Set(answers).size).toBe(1);
  });
});
