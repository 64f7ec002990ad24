import { randomBytes } from "node:crypto";
import { afterEach, expect, test, vi } from "vitest";
import { z } from "zod";
import { serverSettings } from "../../../../src/config/environment/server-settings.ts";
import { generateAppKeys } from "../../../../src/demo/github/credentials.ts";
import { GitHubApp } from "../../../../src/server/github/client/app.ts";
import { unlessMissing } from "../../../../src/server/github/client/failures.ts";
import { createProbot } from "../../../../src/server/github/client/probot.ts";
import { listen } from "../../../demo/github/world.ts";

const keys = generateAppKeys();
const Thing = z.object({ name: z.string() });
const WHOLE = JSON.stringify({ name: "whole" });
const JSON_TYPE = { "content-type": "application/json" };
const REPOSITORY = { id: 1, installationId: 7, owner: "acme", name: "infra" };

afterEach(() => void vi.useRealTimers());

const say =
  (status, body = "{}", headers = {}) =>
  (response) =>
    response.writeHead(status, { ...JSON_TYPE, ...headers }).end(body);
const whole = say(200, WHOLE, { etag: '"1"' });

/** A server that answers with `script` in order, and then as GitHub would. It mints "token-1", "token-2" and so on. */
async function start(script = [], mintScript = []) {
  const [seen, mints, pauses] = [[], [], []];
  const url = await listen((request, response) => {
    if (request.url.endsWith("/access_tokens")) {
      const fault = mintScript.shift();
      return (fault ?? say(201, JSON.stringify({ token: `token-${mints.push(request.url)}` })))(response);
    }
    const { authorization, "if-none-match": etag } = request.headers;
    seen.push(authorization.split(" ")[1]);
    (script.shift() ?? (etag ? say(304, "") : whole))(response);
  });
  const { value: settings } = serverSettings({
    APP_ID: "1",
    PRIVATE_KEY: (await keys).privateKey.export({ type: "pkcs1", format: "pem" }),
    WEBHOOK_SECRET: "secret",
    GHE_HOST: new URL(url).host,
    GHE_PROTOCOL: "http",
    DATABASE_URL: "postgres://localhost/planlock",
    REDIS_URL: "redis://localhost",
    PLANLOCK_KEY: randomBytes(32).toString("hex"),
  });
  const app = new GitHubApp(await createProbot(settings), settings, {
    pause: async (...asked) => void pauses.push(asked),
    pauseLeft: async () => 0,
  });
  const api = app.installation(7);
  return { app, api, seen, mints, pauses, script, read: () => api.call("GET /thing", {}, Thing) };
}

function later(ms) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms, shouldAdvanceTime: true });
}

const cut = (response) => {
  response.writeHead(200, { ...JSON_TYPE, etag: '"1"', "content-length": WHOLE.length });
  response.write(WHOLE.slice(0, 5), () => response.destroy());
};

const BROKEN = [
  ["a body that breaks off after its ETag", cut],
  ["half a body that ends cleanly", say(200, WHOLE.slice(0, 5), { etag: '"1"' })],
  ["an empty body", say(200, "", { etag: '"1"' })],
  ["a proxy's page", say(200, "<html>", { etag: '"1"', "content-type": "text/html" })],
  ["a proxy's 404", say(404, "<html>", { "content-type": "text/html" })],
  ["a 502", say(502)],
  ["a dropped connection", (response) => response.destroy()],
];

test.each(BROKEN)("after %s a read is sent again and cached whole, and a write is not sent again", async (_, fault) => {
  const { api, seen, read, script } = await start([fault]);
  expect([await unlessMissing(read()), await read()]).toEqual([{ name: "whole" }, { name: "whole" }]);
  expect(seen).toHaveLength(3);
  script.push(fault);
  await expect(unlessMissing(api.call("POST /thing", {}, Thing))).rejects.toThrow();
  expect(seen).toHaveLength(4);
});

test("a read that keeps failing is given up, and leaves nothing in the cache", async () => {
  const { seen, read } = await start(Array(4).fill(say(200, '{"name":1}', { etag: '"1"' })));
  await expect(read()).rejects.toThrow("GitHub's answer to GET /thing could not be read at `name`");
  expect(seen).toHaveLength(4);
  expect(await read()).toEqual({ name: "whole" });
});

test("a list follows its pages, tries a broken one again, and fails where one is refused", async () => {
  const first = (response) =>
    say(200, `[${WHOLE}]`, { link: `<http://${response.req.headers.host}/things?page=2>; rel="next"` })(response);
  const { api } = await start([first, say(502), say(200, `[${WHOLE}]`), first, say(409)]);
  const list = () => api.list("GET /things", {}, z.array(Thing));
  expect(await list()).toHaveLength(2);
  await expect(list()).rejects.toMatchObject({ status: 409 });
});

test("GraphQL's partial data never counts, and only a query is sent again", async () => {
  const partial = say(
    200,
    JSON.stringify({ data: { name: "partial" }, errors: [{ message: "Something went wrong" }] }),
  );
  const { api, script } = await start([partial, cut, say(200, `{"data":${WHOLE}}`)]);
  expect(await api.query("query { name }", {}, Thing)).toEqual({ name: "whole" });
  script.push(partial);
  await expect(api.query("mutation { name }", {}, Thing)).rejects.toThrow("Something went wrong");
});

test("GraphQL's RATE_LIMIT pauses the installation, and the query is not sent again", async () => {
  const errors = [{ type: "RATE_LIMIT", code: "graphql_rate_limit", message: "Exceeded." }];
  const { api, seen, pauses } = await start([say(200, JSON.stringify({ errors }))]);
  await expect(api.query("query { name }", {}, Thing)).rejects.toMatchObject({ waitMs: 60_000 });
  expect([seen.length, pauses]).toEqual([1, [["7", 60_000, true]]]);
});

test("callers share one token, and wait until GitHub knows it and its permissions", async () => {
  const { api, read, seen, mints } = await start(
    [401, 401, 401, 403, 403, 401].map((status) => say(status)),
    [say(502)],
  );
  await Promise.all([read(), read(), api.call("POST /thing", {}, Thing)]);
  expect([mints.length, new Set(seen)]).toEqual([1, new Set(["token-1"])]);
});

test("a token that has worked is believed about a 403, and replaced once after a 401, with the runs' tokens", async () => {
  const { app, read, seen, mints, script } = await start([whole, say(403)]);
  await read();
  await expect(read()).rejects.toMatchObject({ status: 403 });
  expect((await app.remote(REPOSITORY, { retried: false })).token).toBe("token-2");
  later(6000);
  script.push(say(401), say(401));
  await Promise.all([read(), read()]);
  expect([mints.length, seen.at(-1)]).toEqual([3, "token-3"]);
  expect((await app.remote(REPOSITORY, { retried: false })).token).toBe("token-4");
});

test("a token that is very late fails the request, and is still the one that the next request uses", async () => {
  const { read, mints } = await start([(response) => (later(20_000), say(401)(response))]);
  await expect(read()).rejects.toThrow("does not accept a new token yet");
  await read();
  expect(mints).toHaveLength(1);
});

test("runs share a token for each scope for five minutes, and a retry replaces one that is over a minute old", async () => {
  const { app } = await start();
  const tokens = async (retried) => {
    const both = () => [app.remote(REPOSITORY, { retried }), app.moduleAccess(REPOSITORY, ["acme/dns"], { retried })];
    return new Set((await Promise.all([...both(), ...both()])).map(({ token }) => token));
  };
  expect(await tokens(false)).toEqual(new Set(["token-1", "token-2"]));
  expect(await tokens(true)).toEqual(new Set(["token-1", "token-2"]));
  later(61_000);
  expect(await tokens(false)).toEqual(new Set(["token-1", "token-2"]));
  expect(await tokens(true)).toEqual(new Set(["token-3", "token-4"]));
  later(301_000);
  expect(await tokens(false)).toEqual(new Set(["token-5", "token-6"]));
});
