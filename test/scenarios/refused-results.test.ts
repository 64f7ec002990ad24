import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import {
  answer,
  answersTo,
  approved,
  checks,
  createApplyGate,
  newRepository,
  summary,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";

const it = useInstallation({ workers: 0, misbehaves: false, env: { PLANLOCK_LEASE_SECONDS: "2" } });

/** What a proxy in front of the server answers to a result, in the server's place. */
let refuse;
const front = createServer((incoming, response) => {
  const chunks = [];
  incoming
    .on("data", (chunk) => chunks.push(chunk))
    .on("end", () => {
      const body = Buffer.concat(chunks);
      const isParcel = incoming.url.includes("/parcel/");
      const kind = isParcel ? "parcel" : incoming.url.endsWith("/result") && JSON.parse(body).outcome.kind;
      const refusal = kind ? refuse?.(kind) : undefined;
      if (refusal !== undefined) return void response.writeHead(refusal[0]).end(refusal[1]);
      const { method, headers } = incoming;
      request(it.urls[0] + incoming.url, { method, headers }, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
      )
        .on("error", () => response.destroy())
        .end(body);
    });
});

beforeAll(async () => {
  await once(front.listen(0, "127.0.0.1"), "listening");
  await it.addWorker({ PLANLOCK_URL: `http://127.0.0.1:${front.address().port}` });
});
afterAll(() => front.close().closeAllConnections());

const kept = () => readdir(join(it.directory, "worker-0/outbox"));

test("an apply's result outlasts every refusal, is reported meanwhile, and then corrects the answer", async () => {
  const [e, applyGate] = [await newRepository(it), await createApplyGate("once")];
  applyGate.open();
  const pull = await e.open(e.stack("a", applyGate.code));
  await approved(pull);
  await summary(pull, "Ready to apply");

  const others = [[401], [404], [413], [302], [200, "<html>Sign in</html>"], [200, '{"blocked":true}']];
  refuse = (kind) => (kind === "applied" || kind === "parcel" ? [400, "{}"] : undefined);
  const comment = await pull.comment("author", "/apply");
  expect(await answer(pull, comment)).toMatch(/result was answered with status 400.*run the same version/s);
  const { stdout } = await it.cli(["doctor"], { ...it.github.environment, DATABASE_URL: it.databaseUrl });
  expect(stdout).toMatch(/Results from worker .* are refused/);

  await it.workers[0].end();
  expect(await kept()).toHaveLength(1);
  refuse = (kind) => (kind === "parcel" ? others.shift() : undefined);
  await it.workers[0].start();
  await until("the answer is corrected", () => answersTo(pull, comment).some(({ body }) => body.includes("Applied 1")));
  await checks(pull, "success", "success");
  await until("the outbox is empty", async () => (await kept()).length === 0);
  expect([others, applyGate.entries()]).toEqual([[], 1]);
  for (const said of ["status 401", "status 404", "status 413", "a page that is not the server's"])
    expect(it.workers[0].output).toContain(`its result was answered with ${said}`);
});

test("a result that is too large for a proxy arrives in pieces", async () => {
  const e = await newRepository(it);
  refuse = (kind) => (kind === "parcel" ? undefined : [413, "<html>Too large</html>"]);
  const pull = await e.open(e.stack("a", value("x", 1)));
  await approved(pull);
  await summary(pull, "Ready to apply");
});

test("a run whose pieces are too large as well says so on the pull request", async () => {
  const e = await newRepository(it);
  refuse = (kind) => (kind === "discovered" || kind === "parcel" ? [413, "<html>Too large</html>"] : undefined);
  const pull = await e.open(e.stack("a", value("x", 1)));
  expect(await summary(pull, "Gave up after 3 attempts")).toMatch(/status 413.*take requests of 1 MiB/s);
});
