import { readdir, readFile, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { admit } from "../../../worker/packages/hosts.ts";
import { PackageUnreachable } from "../../../worker/packages/refusal.ts";
import { writeFiles } from "../support/bench.ts";
import { sha256Of, startPackageHost, tgz } from "./fixture.ts";
import { startSite } from "./site.ts";

const MAIN = { "main.tf": "main" };
const ARCHIVE = tgz(MAIN);
const at = (url: string) => ({ url, sha256: sha256Of(ARCHIVE), moduleDir: null });

describe("hosts", () => {
  const LISTED = ["example.com", "*.cdn.example.com", "example.org:8443", "example.net:443", "localhost:8080"];
  it.each([
    "https://EXAMPLE.com/a.tgz",
    "https://example.com:443/a.tgz",
    "https://example.net/a.tgz",
    "https://a.b.cdn.example.com/a.tgz",
    "https://example.org:8443/a.tgz",
    "http://localhost:8080/a.tgz",
  ])("admits %s", (url) => expect(admit(url, LISTED).href).toBe(new URL(url).href));

  it.each([
    ["https://www.example.com/", "does not allow"],
    ["https://example.com.example.org/", "does not allow"],
    ["https://notcdn.example.com/", "does not allow"],
    ["https://example.com:8443/", "does not allow"],
    ["https://example.org/", "does not allow"],
    ["http://localhost:8081/", "does not allow"],
    ["https://example.com@example.org/", "a user name"],
    ["http://example.com/", "not `https://`"],
    ["file:///a.tgz", "not `https://`"],
    ["a.tgz", "not `https://`"],
  ])("refuses %s", (url, message) => expect(() => admit(url, LISTED)).toThrow(message));

  it("takes any host on a laptop, but no step down from HTTPS", () => {
    expect(admit("https://example.org/a.tgz", "any").host).toBe("example.org");
    expect(() => admit("http://localhost:8080/", "any", new URL("https://example.org/"))).toThrow("not `https://`");
  });

  it("asks nothing of a host that is not listed, also after a redirect or for a cached package", async () => {
    const [site, other] = [await startSite(), await startPackageHost()];
    const source = other.publish(ARCHIVE);
    const redirected = at(site.packageHost.redirect(site.packageHost.redirect(`${source.url}?token=CANARY`)));
    expect(await site.refused(source, { hosts: [] })).toContain("add it to `package_hosts`");
    const refusal = await site.refused(redirected);
    expect(refusal).toContain(`redirects the package to the host \`${other.host}\``);
    expect(refusal).not.toContain("CANARY");
    expect(other.requests).toEqual([]);
    expect(await site.added(redirected, { hosts: [site.packageHost.host, other.host] })).toEqual(MAIN);
    expect(await site.refused(source, { path: "again" })).toContain("does not allow");
  });
});

describe("downloads", () => {
  it("keeps the bytes of a file that is labelled as gzip-encoded", async () => {
    const site = await startSite();
    const url = site.packageHost.route((_, response) =>
      response.writeHead(200, { "content-encoding": "gzip" }).end(ARCHIVE),
    );
    expect(await site.added(at(url))).toEqual(MAIN);
  });

  it("fails on what would fail again", async () => {
    const { packageHost, refused } = await startSite({ compressedBytes: 2 ** 20 });
    const other = tgz({ "main.tf": "other" });
    expect(await refused(at(packageHost.publish(other).url))).toContain(`has the SHA-256 \`${sha256Of(other)}\``);
    expect(await refused(at(`http://${packageHost.host}/gone.tgz`))).toContain("status 404");
    expect(await refused(at(packageHost.route((_, response) => response.writeHead(403).end())))).toContain(
      "status 403",
    );
    expect(await refused(at(packageHost.redirect("?again")))).toContain("redirects more than 5 times");
    // Neither response ever ends.
    const announced = packageHost.route((_, response) =>
      response.writeHead(200, { "content-length": 2 ** 21 }).write("x"),
    );
    const chunked = packageHost.route((_, response) => response.write(Buffer.alloc(2 ** 20 + 1)));
    for (const url of [announced, chunked]) expect(await refused(at(url))).toContain("larger than 1 MiB");
  });

  it("asks for another attempt when the host is busy, breaks off or is down", async () => {
    const { packageHost, add } = await startSite();
    const urls = [
      ...[500, 503, 429].map((status) => packageHost.route((_, response) => response.writeHead(status).end())),
      packageHost.route((_, response) => response.write(ARCHIVE.subarray(0, 20), () => response.destroy())),
    ];
    for (const url of urls) await expect(add(at(url))).rejects.toThrow(PackageUnreachable);
    packageHost.stop();
    await expect(add(at(urls[0]!))).rejects.toThrow("cannot be reached or trusted (ECONNREFUSED)");
  });

  it.each([{ silenceMs: 50 }, { downloadMs: 50 }])("gives up after %o", async (limits) => {
    const { packageHost, add } = await startSite(limits);
    for (const url of [packageHost.route(() => {}), packageHost.route((_, response) => response.write("x"))]) {
      await expect(add(at(url))).rejects.toThrow("did not send it in time");
    }
  });

  it("stops when the run does", async () => {
    const { packageHost, add } = await startSite();
    const stopping = new AbortController();
    const url = packageHost.route(() => stopping.abort(new Error("stopped")));
    await expect(add(at(url), { signal: stopping.signal })).rejects.toThrow("stopped");
  });
});

describe("the cache", () => {
  const entryOf = ({ sha256, url }) => `${sha256Of(Buffer.from(`${sha256} ${url}`))}.tgz`;

  it("does not pass an old package off as the one at a new address", async () => {
    const { packageHost, added, refused } = await startSite();
    const [old, next] = [ARCHIVE, tgz({ "main.tf": "next" })].map((archive) => packageHost.publish(archive));
    await added(old, { path: "a" });
    expect(await refused({ ...next, sha256: old.sha256 })).toContain(`has the SHA-256 \`${next.sha256}\``);
  });

  it("serves later runs, is filled by several at once, and replaces an entry that was altered", async () => {
    const { packageHost, added, cache } = await startSite();
    const source = packageHost.publish(ARCHIVE);
    expect(await Promise.all(["a", "b", "c"].map((path) => added(source, { path })))).toEqual([MAIN, MAIN, MAIN]);
    expect(await readdir(cache)).toEqual([entryOf(source)]);
    packageHost.requests.length = 0;
    expect(await added(source)).toEqual(MAIN);
    expect(packageHost.requests).toEqual([]);

    const entry = join(cache, entryOf(source));
    await writeFile(entry, tgz({ "main.tf": "altered" }));
    expect(await added(source, { path: "d" })).toEqual(MAIN);
    expect(await readFile(entry)).toEqual(ARCHIVE);
  });

  it("drops the least recently used, and a dead writer's draft", async () => {
    const { packageHost, added, cache } = await startSite({ cacheBytes: 512 * 1024 });
    const [a, b, c] = ["a", "b", "c"].map((text) => packageHost.publish(tgz({ "main.tf": text })));
    await added(a!, { path: "a" });
    await added(b!, { path: "b" });
    await writeFiles(cache, { "dead.draft": "" });
    for (const [age, name] of [entryOf(a), entryOf(b), "dead.draft"].entries()) {
      await utimes(join(cache, name), age, age);
    }
    await added(a!, { path: "again" });
    await added(c!, { path: "c" });
    expect((await readdir(cache)).toSorted()).toEqual([entryOf(a), entryOf(c)].toSorted());
  });

  it("is done without when it cannot be written", async () => {
    const { packageHost, added, root } = await startSite();
    await writeFiles(root, { data: "not a directory" });
    expect(await added(packageHost.publish(ARCHIVE))).toEqual(MAIN);
  });
});
