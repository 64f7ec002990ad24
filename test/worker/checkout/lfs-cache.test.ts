import { hash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { LfsCache } from "../../../worker/checkout/lfs-cache.ts";
import { scratch } from "../../discovery/origin.ts";

const FILE = { path: "app.zip", oid: hash("sha256", "content"), size: 7, hasExtension: false };

/** Answers each path in `routes` with its `[status, headers, body]`, and notes who sent which credential. */
async function serve(routes, requests) {
  const server = createServer((request, response) => {
    void text(request).then(() => {
      requests.push([request.method, request.url, request.headers.authorization].join(" ").trim());
      const [status, headers, body] = routes[request.url];
      response.writeHead(status, headers).end(body);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A repository that was renamed, whose object is behind a redirect to another origin. */
async function renamedRepository(token) {
  const [routes, requests] = [{}, []];
  const [github, storage] = [await serve(routes, requests), await serve(routes, requests)];
  const download = { href: `${github}/object`, header: { Authorization: "signed" } };
  Object.assign(routes, {
    "/old.git/info/lfs/objects/batch": [307, { location: "/new.git/info/lfs/objects/batch" }],
    "/new.git/info/lfs/objects/batch": [200, {}, JSON.stringify({ objects: [{ ...FILE, actions: { download } }] })],
    "/object": [302, { location: `${storage}/stored` }],
    "/stored": [200, {}, "content"],
  });
  const remote = { owner: "acme", name: "old", cloneUrl: `${github}/old.git`, token };
  return { requests, cache: new LfsCache(scratch(), remote, { ms: 0, signal: new AbortController().signal }) };
}

test("a public repository that was renamed is followed, and an object's credential stays with its origin", async () => {
  const { cache, requests } = await renamedRepository(null);
  await cache.download([FILE]);
  expect(readFileSync(cache.pathOf(FILE), "utf8")).toBe("content");
  expect(requests).toEqual([
    "POST /old.git/info/lfs/objects/batch",
    "POST /new.git/info/lfs/objects/batch",
    "GET /object signed",
    "GET /stored",
  ]);
});

test("a request with a token follows no redirect", async () => {
  const { cache, requests } = await renamedRepository("token");
  await expect(cache.download([FILE])).rejects.toThrow("GitHub answered 307");
  expect(requests).toEqual([expect.stringMatching(/^POST \/old\.git\S+ Basic /)]);
});
