import { ok } from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { begin, EVENTS, finish } from "./events.ts";
import { Simulation } from "./simulation.ts";

const HISTORIES = 2000;

/** Small and fast, so that an event is one name and one number, and a failing history shrinks to a readable one. */
function picker(seed) {
  let state = seed;
  return (choices) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return choices[Math.floor((state / 2 ** 32) * choices.length)];
  };
}

const seed = fc.noBias(fc.integer({ min: 0, max: 2 ** 31 }));
const name = fc.noBias(
  fc.constantFrom(...Object.entries(EVENTS).flatMap(([key, [weight]]) => Array(weight).fill(key))),
);
const history = fc.noBias(fc.array(fc.tuple(name, seed), { maxLength: 20, size: "max" }));

test(`the promises hold through ${HISTORIES} random histories`, () => {
  const tally = new Map();
  const property = fc.property(seed, history, (first, events) => {
    const sim = new Simulation(tally);
    begin(sim, picker(first));
    let pull = sim.world.pulls[0];
    for (const [event, number] of events) {
      const pick = picker(number);
      pull = pick([pull, pull, pick(sim.world.pulls)]);
      EVENTS[event][1](sim, pull, pick);
    }
    finish(sim);
    for (const { commands, runs } of sim.dockets.values()) {
      ok(
        commands.every(({ progress }) => progress.kind === "answered"),
        "every command is answered in the end",
      );
      ok(
        runs.every(({ phase }) => phase === "lost"),
        "no run is stuck",
      );
    }
  });
  fc.assert(property, {
    seed: Number(process.env.PLANLOCK_MODEL_SEED ?? 20_261_225),
    numRuns: HISTORIES,
    includeErrorInReport: true,
  });

  // Promises about applies are kept trivially by histories that never reach one.
  const reached = [
    "applied",
    "apply-failed",
    "apply-unknown",
    "destroy-allowed",
    "unlocked",
    "hold-orphaned",
    "hold-diverged",
    "merged-unapplied",
    "green",
    "wipe",
    "reused",
  ];
  if (process.env.PLANLOCK_MODEL_SEED) console.log(tally);
  expect(reached.filter((kind) => (tally.get(kind) ?? 0) < 20)).toEqual([]);
});
