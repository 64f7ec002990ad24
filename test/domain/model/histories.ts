import { deepStrictEqual, ok } from "node:assert/strict";
import fc from "fast-check";
import { begin, EVENTS, finish, namesIn } from "./events.ts";
import { LaggingGitHub } from "./lagging-github.ts";
import { LaggingSimulation } from "./lagging-simulation.ts";
import { LAYOUTS } from "./layouts.ts";
import { Simulation } from "./simulation.ts";
import { World } from "./world.ts";

/** Small and fast, so that an event is one name and one number, and a failing history shrinks to a readable one. */
function picker(seed) {
  let state = seed;
  return (choices) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return choices[Math.floor((state / 2 ** 32) * choices.length)];
  };
}

const seed = fc.noBias(fc.integer({ min: 0, max: 2 ** 31 }));

function eventsAmong(names, maxLength) {
  const name = fc.noBias(fc.constantFrom(...names.flatMap((each) => Array(EVENTS[each][0]).fill(each))));
  return fc.noBias(fc.array(fc.tuple(name, seed), { maxLength, size: "max" }));
}

/** A repository with layers is sometimes new, so that outputs are missing. */
function setUp(setting, first, tally) {
  const choose = picker(first);
  const resources = setting.layout === LAYOUTS.flat ? 1 : choose([1, 1, 1, 1, 1, 0]);
  const sim = setting.lags
    ? new LaggingSimulation(new LaggingGitHub(setting, resources, picker(~first)), tally)
    : new Simulation(new World(setting, resources), tally);
  begin(sim, choose);
  return sim;
}

function play(sim, events) {
  let pull = sim.world.pulls[0];
  for (const [event, number] of events) {
    const pick = picker(number);
    pull = pick([pull, pull, pick(sim.world.pulls)]);
    EVENTS[event][1](sim, pull, pick);
  }
}

function comeToRest(sim) {
  finish(sim);
  for (const [{ waits }, { commands, runs }] of sim.pullRecords) {
    ok(
      commands.every(({ progress }) => progress.kind === "answered"),
      "every command is answered in the end",
    );
    ok(
      runs.every(({ phase }) => phase === "lost"),
      "no run is stuck",
    );
    ok(!waits, "every check finishes");
  }
}

/** The promises are checked at each step of any history. */
export function promisesHold(setting, tally) {
  return fc.property(seed, eventsAmong(namesIn(setting), 20), (first, events) => {
    const sim = setUp(setting, first, tally);
    play(sim, events);
    comeToRest(sim);
  });
}

/** What people see of each pull request, and which states have been applied to and are held. */
function endOf(sim) {
  const pulls = sim.world.pulls.map((pull) => ({ shown: pull.shown, ending: sim.pullRecords.get(pull).ending?.kind }));
  const holds = Object.values<any>(sim.repoRecord.states).flatMap(({ hold }) =>
    hold?.apply ? [[hold.stackId, hold.pull, hold.status]] : [],
  );
  return { pulls, holds };
}

/**
 * The same changes are played with lag and without, after the same calm beginning. No command is among them, as one
 * that is written before a late plan has been published is rightly refused.
 */
export function lagLeavesNoTrace(setting, tally) {
  const [opening, changes] = [eventsAmong(["nextRound"], 2), eventsAmong(["flurry", "lateWebhook", "settle"], 6)];
  return fc.property(seed, opening, changes, (first, calm, upset) => {
    const [prompt, lagging] = [true, false].map((staysCalm) => {
      const sim = setUp(setting, first, staysCalm ? new Map() : tally);
      sim.calmDown();
      play(sim, calm);
      sim.settle();
      sim.world.calm = staysCalm;
      play(sim, upset);
      // A draft keeps a real plan through a change that was undone before any pass saw it, and else gets a preview.
      for (const pull of sim.world.pulls) if (pull.draft) sim.world.edit(pull, { draft: false });
      comeToRest(sim);
      return endOf(sim);
    });
    deepStrictEqual(lagging, prompt);
  });
}
