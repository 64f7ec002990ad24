import { ratioRow, summarize } from "../figures.mjs";
import { onStage, repository, timePlan } from "../stage.mjs";

const STACKS = 5;

/** 2,000 directories of ten files of about a kilobyte, no two alike. */
function sourceFiles() {
  const file = (index) => [
    `services/s${Math.floor(index / 200)}/p${Math.floor(index / 10) % 20}/f${index}.js`,
    `export const value${index} = ${index};\n`.repeat(32),
  ];
  return Object.fromEntries(Array.from({ length: 20_000 }, (_, index) => file(index)));
}

/** The first pull request in each repository warms its git cache, and is not counted. */
export function manyFiles(options) {
  return onStage(options, async (it) => {
    const sides = [await repository(it, STACKS), await repository(it, STACKS, sourceFiles())];
    const [empty, full] = [[], []];
    for (let version = 1; version <= options.runs + 1; version++) {
      for (const [index, repo] of sides.entries()) {
        const sample = await timePlan(it, () => repo.open(repo.stacks(version)), { adds: 2 * STACKS });
        [empty, full][index].push(sample);
      }
    }
    summarize("20,000 files, cold", full.slice(0, 1));
    const [baselineMs, ms] = [summarize("no other files", empty.slice(1)), summarize("20,000 files", full.slice(1))];
    const work = "5 stacks in a repository of 20,000 files";
    return [ratioRow({ work, ms, baseline: "an empty one", baselineMs, atMost: 1.5 })];
  });
}
