import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../support/installation.mjs";

/** Breaks one part of an installation after another, and brings each back. */
export class Havoc {
  /** The ids of the runs that a worker knew of when it was killed. */
  killedRuns = new Set();
  /** The audit entries that were read before a store was hit. */
  earlier = [];
  counts;
  #faults;
  #context;

  constructor(context) {
    const { it, pick } = context;
    /** By name: its share of the faults, and a function that begins it and gives the function that ends it. */
    this.#faults = {
      "workers killed": [3, () => this.#kill(pick(it.workers))],
      "servers killed": [2, () => this.#kill(pick(it.servers))],
      "Redis killed": [1, () => (it.killRedis(), () => it.restartRedis())],
      "Redis wiped": [2, () => it.redis.flushall().then(() => () => {})],
      "database killed": [2, () => it.postgres.kill().then(() => () => it.postgres.start())],
      "database restarted": [1, () => it.postgres.shutDown().then(() => () => it.postgres.start())],
    };
    this.counts = Object.fromEntries(Object.keys(this.#faults).map((name) => [name, 0]));
    this.#context = context;
  }

  /** Half of the faults are aimed at the moment of an apply, which chance alone would seldom hit. */
  async wreak(signal) {
    const { project, observer, random } = this.#context;
    for (const name of this.#deal()) {
      const [pause, isStore] = [sleep(3000 + random() * 5000), /^(Redis|database)/.test(name)];
      if (isStore) this.earlier.push(...(await project.audit()));
      await pause;
      const applies = observer.applies().length;
      if (random() < 0.5)
        await until("an apply runs", () => observer.applies().length > applies, 10_000).catch(() => {});
      if (signal.aborted) return;
      this.counts[name] += 1;
      const end = await this.#faults[name][1]();
      // The database is sometimes away for more than two leases, after which a silent worker is given up.
      await sleep(random() * (name === "database killed" ? 14_000 : 2000));
      await end();
    }
  }

  /** Each kind comes once before any comes twice, so that a short run meets them all. */
  *#deal() {
    const { random } = this.#context;
    const shuffled = (names) =>
      names
        .map((name) => ({ name, place: random() }))
        .toSorted((a, b) => a.place - b.place)
        .map(({ name }) => name);
    yield* shuffled(Object.keys(this.#faults));
    for (;;) yield* shuffled(Object.entries(this.#faults).flatMap(([name, [share]]) => Array(share).fill(name)));
  }

  async #kill(program) {
    await program.end("SIGKILL");
    if (program.args[0] === "worker") {
      const sinceStart = program.output.slice(program.output.lastIndexOf(program.readyLine));
      for (const [, id] of sinceStart.matchAll(/"runId":"(\w+)"/g)) this.killedRuns.add(id);
    }
    return () => program.start();
  }
}
