import { dirname, join, relative, resolve } from "node:path";
import type { Plugin } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { ROOT } from "../../scripts/checkout.mjs";

/** A test imports a source file and gets the built one, which Node then runs as it ships and without Vite's wrapper. */
export const builtSources: Plugin = {
  name: "built-sources",
  enforce: "pre",
  resolveId(name, importer) {
    if (importer === undefined || !name.startsWith(".")) return undefined;
    const source = /^((?:src|worker|test\/support\/github)\/.+)\.ts$/.exec(
      relative(ROOT, resolve(dirname(importer), name)),
    )?.[1];
    return source && join(ROOT, "dist", `${source}.js`);
  },
};

const SLOWEST = [
  /differential\/|examples\/aws/,
  /scenarios\/(crashes|outages)/,
  /domain\/model/,
  /scenarios\//,
  /worker\/(worker|jobs|sandbox)/,
  /./,
];

/** A new checkout has no timings to sort by, and a long file that starts last would run alone. */
export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification) => SLOWEST.findIndex((pattern) => pattern.test(moduleId));
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}
