import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DriftRecord } from "../../../src/domain/drift/record.ts";
import { BaseRecord, MergeQueueRecord } from "../../../src/domain/merges/records.ts";
import { PullRequestRecord } from "../../../src/domain/pulls/pull-request-record.ts";
import { parseSubject } from "../../../src/domain/subjects/subject.ts";
import { fromStored, RedisRecord } from "../../../src/server/upgrade/record-format.ts";

const { hashes } = JSON.parse(readFileSync("test/fixtures/formats/1.json", "utf8"));
const [pull, drift] = ["pull:1", "branch"].map((key) => JSON.parse(hashes[`planlock:docket:1002:${key}`].json));
const SCHEMAS = { pull: PullRequestRecord, drift: DriftRecord, "merge-queue": MergeQueueRecord, base: BaseRecord };

/** The sample has only an open pull request and a drift record. The others are those two, with format 1's other fields. */
const { head } = drift.revision;
const { drift: _, ...discovered } = { ...drift, readings: {}, values: {} };
const CLOSED = { kind: "closed", stacks: [], warnings: [], reported: true };
const merged = {
  ...pull,
  freezeOverrides: [{ spell: "written:0:weekend", revision: 1, by: "admin" }],
  ending: { ...CLOSED, kind: "merged", stacks: [{ id: "b", settlement: "unapplied", counts: null }] },
};

test.each([
  ["1:pull:1", pull, { outputsRuns: pull.readings }],
  [
    "1:pull:2",
    merged,
    { freezeOverrides: [{ period: "written:0:weekend" }], ending: { stacks: [{ finalStatus: "unapplied" }] } },
  ],
  ["1:branch", drift, { head: { commit: head, branch: "main" }, ended: false, checks: drift.drift.checks }],
  ["2:branch", { ...drift, ending: CLOSED }, { ended: true }],
  ["3:branch", { ...drift, revision: null, drift: { ...drift.drift, asked: true } }, { head: null, asked: true }],
  [`1:group:${head}:main:queue/pr-1`, discovered, { kind: "merge-queue", ended: false }],
  [
    "1:base:default:main",
    { ...discovered, ending: CLOSED, cleared: { 1: { request: "hash", tip: head } } },
    { ended: true, cleared: { 1: { tip: head } } },
  ],
])("the record under %s gets only its kind's fields, under today's names", (key, json, expected) => {
  const { kind } = parseSubject(key);
  const record = SCHEMAS[kind].strict().parse(fromStored(kind, RedisRecord.parse(json)));
  expect(record).toMatchObject({ ...expected, discovery: json.discovery, runs: json.runs });
});
