import { expect, test } from "vitest";
import { UNKNOWN } from "../../../src/discovery/hcl/values.ts";
import { locate } from "../../../src/discovery/states/backends.ts";
import { looksAlike, nameOf } from "../../../src/discovery/states/state-address.ts";
import { parseCommand } from "../../../src/domain/commands/syntax.ts";
import { isSameState, wasPushed } from "../../../src/domain/states/lineage.ts";

const state = (lineage, serial, contents) => ({ lineage, serial, size: 1, contents });

test.each([
  ["one lineage", state("l", 1, "a"), state("l", 9, "b"), true],
  ["a copy", state("l", 5, "a"), state("m", 1, "a"), true],
  ["other resources", state("l", 1, "a"), state("m", 1, "b"), false],
  ["no ids to go by", state("l", 1, null), state("m", 1, null), false],
  ["no state at all", state("", 0, null), state("", 0, null), false],
])("the same state: %s", (_, first, second, same) => expect(isSameState(first, second)).toBe(same));

test.each([
  ["pushed", state("l", 3, "new"), state("l", 4, "new"), true],
  ["pushed into an empty backend", state("l", 2, "new"), state("m", 1, "new"), true],
  ["an update that keeps every id", state("l", 3, "same"), state("l", 2, "same"), false],
  ["the old state, applied to by hand since", state("l", 3, "new"), state("l", 7, "old"), false],
  ["encrypted, and pushed", state("l", 3, null), state("l", 4, "new"), true],
  ["encrypted, and another lineage", state("l", 3, null), state("m", 4, "new"), false],
  ["lost", null, state("l", 4, "new"), false],
])("an unsaved state: %s", (_, facts, backend, pushed) => {
  expect(wasPushed({ runId: "r", kept: true, facts, appliedAt: 0 }, backend)).toBe(pushed);
});

const name = (type, settings) => nameOf({ location: locate(type, (key) => settings[key], [], "default") });

test.each([
  ["s3", { bucket: "b", key: "k", "endpoints.s3": "http://minio:9000" }, { bucket: "b", key: "k" }, true],
  ["s3", { bucket: "b", key: "/x//k" }, { bucket: "b", key: "x/k" }, true],
  ["s3", { bucket: `state-${UNKNOWN}`, key: "k" }, { bucket: "state-1", key: "k" }, true],
  ["s3", { bucket: "b", key: `${UNKNOWN}/app` }, { bucket: "b", key: `${UNKNOWN}/db` }, false],
  ["http", { address: "http://localhost:1/a%2Fb/" }, { address: "https://127.0.0.1/a/b" }, true],
  ["http", {}, { address: "https://example.com/a" }, true],
  ["http", { address: "https://example.com/a" }, { address: "https://example.com/b" }, false],
  ["pg", { conn_str: "postgres://db/states" }, { conn_str: "host=10.0.0.1 dbname=states" }, true],
  ["gcs", { bucket: "b", prefix: "a" }, { bucket: "b", prefix: "b" }, false],
])("%s addresses %j and %j may be one: %s", (type, first, second, alike) => {
  expect(looksAlike(name(type, first), name(type, second))).toBe(alike);
});

test("a word in quotes is a stack or a reason, and never a flag", () => {
  expect(parseCommand('/apply "-rf"')).toEqual({ kind: "apply", stacks: ["./-rf"], planId: null });
  expect(parseCommand('/accept-state "-rf" "-x" was emptied')).toEqual({
    kind: "accept-state",
    stack: "./-rf",
    reason: "-x was emptied",
  });
  expect(parseCommand("/apply -rf")).toMatchObject({ kind: "invalid" });
});
