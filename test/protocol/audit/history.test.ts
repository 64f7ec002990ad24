import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { auditRoutes } from "../../../src/server/api/audit.ts";
import { openStore } from "../../../src/server/store/store.ts";
import { ENGINES } from "../../support/databases.mjs";
import { event, OLD, REPOSITORY, useLog } from "./archive.ts";

const SEED = 16;
const PEOPLE = ["Ann", "ann", "bob", "cy[bot]", "dee"];
const STACKS = Array.from(
  { length: 45 },
  (_, n) => `${["prod", "dev", "old"][n % 3]}/s${n >> 1}@${n % 2 ? "eu" : "us"}`,
);
const OUTCOMES = {
  "apply-started": "running",
  applied: "applied",
  "apply-failed": "failed",
  "apply-unknown": "unknown",
};
const KINDS = ["planned", "approved", "hold-taken", ...Object.keys(OUTCOMES)];
const LIFE_CYCLES = [[], ["applied"], ["applied"], ["apply-failed"], ["apply-unknown"], ["apply-unknown", "applied"]];

/** What each name is to choose, said without the product's matcher. */
const NAMES = {
  "prod/s0@us": /^prod\/s0@us/,
  "./dev/s2/": /^dev\/s2@/,
  "PROD/s3": /^prod\/s3@/,
  "prod/**": /^prod\//,
  "old/*": /^old\//,
  "**/*@eu": /@eu(:removed)?$/,
  "{dev,old}/s1*": /^(dev|old)\/s1/,
  "**": /./,
  prod: /^$/,
};

/** About 3,000 entries. Clocks differ, results come late or alone, `old` goes out of use, and dee leaves `prod` alone. */
function events() {
  const person = fc.constantFrom(...PEOPLE);
  const step = fc.record({
    kind: fc.constantFrom("planned", "planned", "approved", "hold-taken", "apply-started"),
    stack: fc.constantFrom(...STACKS),
    actor: person,
    approvers: fc.array(person, { maxLength: 2 }),
    pull: fc.option(fc.integer({ min: 1, max: 4 })),
    skew: fc.integer({ min: -30, max: 30 }),
    ends: fc.constantFrom(...LIFE_CYCLES),
    odd: fc.integer({ min: 0, max: 40 }),
  });
  const timeline = fc.sample(fc.noBias(step), { seed: SEED, numRuns: 2000 }).flatMap((each, index) => {
    const { kind, actor, approvers, pull, odd } = each;
    const isElsewhere = (index > 300 && each.stack.startsWith("old")) || [actor, ...approvers].includes("dee");
    const stackId = (isElsewhere ? each.stack.replace(/^\w+/, "dev") : each.stack) + (odd === 0 ? ":removed" : "");
    const at = index === 2400 ? 5 : 1000 + index * 10 + each.skew;
    if (kind === "approved") return [[index, event(kind, { at, pull, actor })]];
    if (kind !== "apply-started") return [[index, event(kind, { at, pull, stackId, ...(odd % 2 && { actor }) })]];
    const ofRun = { pull, stackId, runId: `run${index}` };
    const ends = each.ends.map((end, n) => [index + (n + 1) * (odd + 0.5), event(end, { ...ofRun, at: at + 99 })]);
    return odd === 1 ? ends : [[index, event(kind, { ...ofRun, at, actor, approvers })], ...ends];
  });
  return timeline.toSorted(([one], [other]) => one - other).map(([, each], index) => ({ ...each, seq: index + 1 }));
}

const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const question = fc.record({
  filter: fc.record({
    stack: fc.option(fc.constantFrom(...Object.keys(NAMES)), { nil: undefined, freq: 4 }),
    person: optional(fc.constantFrom("ANN", "cy[bot]", "dee", "dee", "nobody")),
    pull: optional(optional(fc.integer({ min: 1, max: 5 }))),
    since: optional(optional(fc.integer({ min: 0, max: 27_000 }))),
    before: optional(fc.integer({ min: 0, max: 27_000 })),
  }),
  kind: optional(fc.subarray(KINDS, { minLength: 1 })),
  outcome: optional(fc.subarray(Object.values(OUTCOMES), { minLength: 1 })),
  order: fc.constantFrom("newest", "oldest"),
  limit: fc.constantFrom(1, 2, 7, 50),
  cursor: optional(fc.integer({ min: 1, max: 3000 })),
});

function isKept({ stack, person, pull, since, before }, entry, first = entry) {
  const people = [entry.actor, first.actor, ...(first.approvers ?? [])].map((login) => login?.toLowerCase());
  return (
    (stack === undefined || NAMES[stack].test(entry.stackId ?? "\n")) &&
    (person === undefined || people.includes(person.toLowerCase())) &&
    (pull === undefined || entry.pull === pull) &&
    (since === undefined || entry.at >= since) &&
    (before === undefined || entry.at < before)
  );
}

/** Up to three pages must be the start of `kept`, and the last has a `next` only if there is more. */
async function expectPages(read, kept, { order, limit, cursor }, shown) {
  const isAhead = ({ seq }) => cursor === undefined || (order === "newest" ? seq < cursor : seq > cursor);
  const wanted = (order === "newest" ? kept.toReversed() : kept).filter(isAhead);
  for (let [page, next] = [0, cursor]; page < 3 && next !== null; page++) {
    const got = await read({ order, limit, cursor: next });
    expect(got.shown).toEqual(wanted.slice(page * limit, (page + 1) * limit).map(shown));
    expect(got.next !== null).toBe(wanted.length > (page + 1) * limit);
    next = got.next;
  }
}

describe.each(ENGINES)("on the %s database", (engine) => {
  const it = useLog(engine);

  test("every filter gives what a plain reading gives, of a log that was adopted, added to and trimmed", async () => {
    const all = events();
    const { log } = it;
    const append = async (from, to, size) => {
      for (let at = from; at < to; at += size) await log.append(7, all.slice(at, Math.min(at + size, to)));
    };
    await append(0, 1500, 1500);
    const [lines, head] = [await it.lines(), await it.head()];
    await it.empty();
    for (const from of [0, 500, 1000, 500, 1000]) await log.adopt(7, from + 1, lines.slice(from, from + 500));
    await log.adoptHead(7, head);
    await append(1500, all.length, 37);
    await log.append(8, all.slice(0, 200));
    await log.trim(7, 2000);
    const { seq: trimmed } = JSON.parse(await it.head()).trimmed;
    expect(trimmed).toBeGreaterThan(50);

    const runs = new Map();
    for (const entry of all) if (entry.runId) runs.set(entry.runId, [...(runs.get(entry.runId) ?? []), entry]);
    const entries = all.slice(trimmed);
    const applies = [...runs.values()]
      .map((steps) => ({
        ...steps[0],
        outcome: OUTCOMES[steps.at(-1).kind],
        late: steps.at(-2)?.kind === "apply-unknown",
      }))
      .filter(({ seq }) => seq > trimmed);

    const property = fc.asyncProperty(fc.noBias(question), async ({ filter, kind, outcome, ...paging }) => {
      await expectPages(
        async (page) => {
          const got = await log.history.entries(7, { ...filter, kind }, page);
          return { ...got, shown: got.entries.map(({ seq }) => seq) };
        },
        entries.filter(
          (each) => (kind ?? KINDS).includes(each.kind) && isKept(filter, each, runs.get(each.runId)?.[0]),
        ),
        paging,
        ({ seq }) => seq,
      );
      await expectPages(
        async (page) => {
          const got = await log.history.applies(7, { ...filter, outcome }, page);
          return { ...got, shown: got.applies.map((each) => [each.run, each.outcome, each.corrected, each.by]) };
        },
        applies.filter((each) => (outcome?.includes(each.outcome) ?? true) && isKept(filter, each)),
        paging,
        (each) => [each.runId, each.outcome, each.late, each.actor ?? null],
      );
    });
    await fc.assert(property, { seed: SEED, numRuns: 200, endOnFailure: true });
  });

  async function api() {
    const store = openStore(it.database, [OLD], 1000);
    await store.repositories.remember(REPOSITORY);
    return async (path) => {
      const response = await auditRoutes({ store }).request(`/repos/acme/infra/${path}`);
      return { status: response.status, ...(await response.json()) };
    };
  }
  const started = (n, more = {}) =>
    event("apply-started", { stackId: "network", runId: `r${n}`, actor: "Ann", ...more });

  test("the API's pages stay in place while applies come, and it says what is wrong with a question", async () => {
    const get = await api();
    await it.log.append(7, [started(1), started(2), started(3), event("applied", { stackId: "network", runId: "r1" })]);
    const first = await get("history?limit=2&person=@ann&since=1970-01-01T00:00:01Z");
    await it.log.append(7, [started(4)]);
    const second = await get(`history?limit=2&cursor=${first.next}`);
    expect([first, second]).toMatchObject([
      { applies: [{ run: "r3", outcome: "running", endedAt: null }, { run: "r2" }] },
      { applies: [{ run: "r1", outcome: "applied", by: "Ann" }], next: null },
    ]);
    expect(await get("audit?person=ann&kind=applied")).toMatchObject({ events: [{ seq: 4 }], unknownStack: null });
    expect(await get("history?stack=netwrok")).toMatchObject({
      applies: [],
      unknownStack: "The audit log names no stack that matches `netwrok`. Did you mean `network`?",
    });
    for (const query of ["since=yesterday", "since=", "outcome=ok", "limit=201", "cursor=x", "pull=0", "until=5"])
      expect(await get(`history?${query}`)).toMatchObject({
        status: 400,
        error: expect.stringContaining(query.split("=")[0]),
      });
  });

  test("any text can be a stack or a person, and a damaged line is counted and not shown", async () => {
    const get = await api();
    const [long, quoted] = [Array.from({ length: 2000 }, (_, n) => (n * 7919) % 1013).join(""), "a'\"%_;--"];
    await it.log.append(7, [
      started(1, { stackId: `x/${long}`, actor: long }),
      started(2, { stackId: quoted, actor: "\0" }),
    ]);
    await it.log.append(7, [started(3), started(4)]);
    const runs = async (query) => (await get(`history?${new URLSearchParams(query)}`)).applies.map(({ run }) => run);
    expect(await runs({ stack: "x/*", person: long })).toEqual(["r1"]);
    expect(await runs({ stack: quoted, person: "\0" })).toEqual(["r2"]);
    expect(await runs({ person: "" })).toEqual([]);

    const lines = await it.lines();
    await it.log.adopt(7, 5, ["not\0JSON"]);
    await it.rewrite([...lines.with(2, lines[2].replace("Ann", "Eve")), "junk"]);
    expect(await get("history?stack=network")).toMatchObject({ applies: [{ run: "r4" }], damaged: 1 });
    for (const query of ["", "?pull=9"]) expect(await get(`audit${query}`)).toMatchObject({ unreadable: 1 });
  });
});
