import type { Enclosure, Sandbox } from "../run-directory/enclosure.ts";
import { RUNS_ROOT } from "../run-directory/run-paths.ts";
import { collectNamed, placeInTmp, TMP_OCCUPIED } from "./shared-tmp.ts";

export const NO_SANDBOX: Sandbox = {
  kind: "none",
  async enclose(paths) {
    if (!(await placeInTmp(paths.slashTmp, RUNS_ROOT, process.getuid?.())))
      return { ok: false, problems: [TMP_OCCUPIED] };
    const since = Date.now();
    const enclosure: Enclosure = {
      sandboxed: false,
      confine: async () => ({ kind: "none" }),
      collect: async (named) => ({ ok: true, value: await collectNamed(paths, named, since) }),
      tidy: async () => {},
      release: async () => {},
    };
    return { ok: true, value: enclosure };
  },
};
