import { expect, test } from "vitest";
import { withCommands } from "../../../src/domain/commands/handle-commands.ts";
import { assess } from "../../../src/domain/pulls/assess.ts";
import { decide } from "../../../src/domain/pulls/decide.ts";
import { sampleContext, sampleStack } from "../../support/samples.ts";
import { checks, reasons, SimulatedRepository } from "../layers/simulated-repository.ts";

const kindsOf = (runs) => runs.map(({ task }) => task.kind).toSorted();
const allButProbes = ({ task }) => task.kind !== "probe";

/** `a` is applied, and its probe has not ended. `b` waits for it. */
function probing() {
  const e = new SimulatedRepository({});
  e.world.rules = { a: { probes: [{ url: "u" }] } };
  const pull = e.open({ a: {}, b: { after: ["a"] } });
  e.approve(pull);
  e.comment(pull, "/apply");
  e.settle(allButProbes);
  expect(kindsOf(e.runs(pull))).toEqual(["probe"]);
  return { e, pull };
}

test("a cancelled probe is not run again, and keeps the check from green, until it is asked for", () => {
  const { e, pull } = probing();
  e.comment(pull, "/cancel");
  e.settle(allButProbes);
  expect([e.runs(pull), e.starts, checks(pull)[1]]).toEqual([[], ["a"], "failure"]);
  expect(reasons(pull, "a")).toMatchObject([{ summary: "Its probes were cancelled." }]);
  e.command(pull, "/apply");
  expect([e.starts, checks(pull)[1]]).toEqual([["a", "b"], "success"]);
});

test("a `/cancel` that arrives after a later `/probe` does not take it back", () => {
  const { e, pull } = probing();
  const commentId = ++e.world.serial;
  const at = e.world.githubTime;
  e.comment(pull, "/probe");
  e.settle(allButProbes);
  e.deliver(pull, { v: 1, id: String(commentId), commentId, author: "maintainer", at, request: { kind: "cancel" } });
  e.settle(allButProbes);
  expect(kindsOf(e.runs(pull))).toEqual(["probe"]);
});

function decided({ record, repoRecord, facts }, ...requests) {
  const serial = record.commands.length + 1;
  const inbox = requests.map((request) => {
    return { v: 1, id: String(serial), commentId: serial, author: "reviewer", at: 3000 + serial * 1000, request };
  });
  const subject = { kind: "pull", repositoryId: 1, number: facts.number };
  const snapshot = {
    subject,
    record: withCommands(record, inbox),
    repoRecord,
    facts,
    seed: "s",
    heartbeats: new Map(),
  };
  return { ...decide(snapshot, 0), facts, now: 0 };
}

test("no plan, outputs run or inspection comes back after `/cancel`, until `/plan`", () => {
  const [upstream, compared, plain] = [sampleStack("up", 2), sampleStack("c", 3), sampleStack("b", 4)];
  const reader = { ...plain, links: { ...plain.links, reads: [{ state: upstream.state, outputs: null }] } };
  const context = sampleContext([sampleStack("a", 1), reader, compared], []);
  const { discovery } = context.record;
  Object.assign(discovery.result.found, { upstreams: [upstream], compared: [compared.state] });
  const running = decided(context);
  expect(kindsOf(running.record.runs)).toEqual(["inspect", "plan", "read"]);

  const cancelled = decided(running, { kind: "cancel" });
  expect(kindsOf(cancelled.record.runs)).toEqual([]);
  expect(assess(cancelled).plan).toBe("failure");

  const asked = decided(cancelled, { kind: "plan", stacks: [] });
  const found = decided({ ...asked, record: { ...asked.record, discovery } });
  expect(kindsOf(found.record.runs)).toEqual(["inspect", "plan", "read"]);
});
