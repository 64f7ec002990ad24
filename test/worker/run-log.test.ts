import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_LOG_BYTES } from "../../src/protocol/artifacts/capped-log.ts";
import { LiveLogs, MAX_CHUNK_BYTES } from "../../src/protocol/artifacts/live-logs.ts";
import { RunLog } from "../../worker/run-log.ts";
import { Redactor } from "../../worker/secrets/redactor.ts";
import { eventually, startBench } from "./support/bench.ts";

const SECRET = 'S3CRET/"VALUE"+ÄÖ';
const NOON = new Date("2026-01-01T12:00:00Z");

function listened() {
  const redactor = new Redactor();
  redactor.add(SECRET);
  const [log, heard] = [new RunLog(redactor), []];
  log.listen((bytes) => heard.push(String(bytes)));
  return { log, heard };
}

test("a line is sent at once, unless a secret may have begun at its end", () => {
  const { log, heard } = listened();
  for (const line of ["Creating...", `key ${SECRET}`, "key S3CR", "ET/", '"VALUE"+ÄÖ.', "S3", "bucket."]) {
    log.write(line, NOON);
    log.flush();
  }
  expect(heard.map((text) => text.replaceAll("12:00:00  ", ""))).toEqual([
    "Creating...\n",
    "key [redacted]\n",
    "key [redacted]\n[redacted]\n[redacted].\n",
    "S3\nbucket.\n",
  ]);
});

test("what is sent line by line is what a log that was redacted whole would hold, wherever a secret is split", () => {
  const forms = [SECRET, JSON.stringify(SECRET), encodeURIComponent(SECRET), Buffer.from(SECRET).toString("base64")];
  const words = fc.array(fc.constantFrom(...forms, "S3CR", "plain", "%", "\\"));
  const widths = fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 });
  const property = fc.property(words, widths, fc.constantFrom("", "a.b (local-exec): "), (parts, cuts, prefix) => {
    const [live, whole] = [listened(), listened()];
    for (let [text, turn] = [parts.join(" - "), 0]; text !== ""; turn += 1) {
      const width = cuts[turn % cuts.length];
      for (const { log } of [live, whole]) log.write(prefix + text.slice(0, width), NOON);
      live.log.flush();
      text = text.slice(width);
    }
    const contents = String(live.log.contents());
    expect([live.heard.join(""), contents]).toEqual([String(whole.log.contents()), contents]);
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});

test.each([1, 2, 3, 4, 7, 39])("a token that is wrapped at %i characters is not sent", (width) => {
  const { log, heard } = listened();
  for (const line of [...`ghp_${"XYZ".repeat(12)}`.match(new RegExp(`.{1,${width}}`, "g")), "done."]) {
    log.write(line, NOON);
    log.flush();
  }
  expect(heard.join("")).toMatch(/^[^XYZ]*done\.\n$/);
});

test("Redis keeps a live log's last 4 MiB, sealed, and takes a repeated chunk once", async () => {
  const { redis } = await startBench();
  const keys = [randomBytes(32)];
  const logs = new LiveLogs(redis, () => keys);
  const chunk = (index: number) => ({
    offset: index * MAX_CHUNK_BYTES,
    bytes: Buffer.alloc(MAX_CHUNK_BYTES, "CANARY"),
  });
  await logs.append("a", [chunk(0)]);
  await logs.append("a", [chunk(0), chunk(1)]);
  expect((await logs.read("a", 0)).map(({ offset, bytes }) => [offset, bytes.equals(chunk(0).bytes)])).toEqual([
    [0, true],
    [MAX_CHUNK_BYTES, true],
  ]);
  expect(String(await redis.xrange("planlock:live-log:a", "-", "+"))).not.toContain("CANARY");
  expect(await new LiveLogs(redis, () => [randomBytes(32)]).read("a", 0)).toBe("unreadable");
  await logs.append(
    "a",
    Array.from({ length: 70 }, (_, index) => chunk(index + 2)),
  );
  expect((await redis.xlen("planlock:live-log:a")) * MAX_CHUNK_BYTES).toBe(MAX_LOG_BYTES);
  expect(await redis.pttl("planlock:live-log:a")).toBeGreaterThan(0);
});

test("an apply's lines are in Redis while it runs, and give way to its finished log", async () => {
  const bench = await startBench();
  await bench.worker();
  const gate = bench.gate();
  const run = await bench.offer(await bench.planned(await bench.stack(gate.files)));
  await gate.reached();
  const sent = async () => (await bench.artifacts.live.read(run.id, 0)).map(({ bytes }) => bytes).join("");
  await eventually(async () => expect(await sent()).toContain("terraform_data.first: Creation complete"));
  const early = await sent();
  await gate.open();
  expect(await bench.outcomeOf(run)).toMatchObject({ kind: "applied" });
  const log = String(await bench.artifacts.readLog(run.id));
  expect([log.startsWith(early), log.match(/first: Creation complete/g).length]).toEqual([true, 1]);
  await eventually(async () => expect(await sent()).toBe(""));
});
