import { RUNS_ROOT } from "../run-directory/run-paths.ts";
import type { SandboxSession, Sandbox } from "../run-directory/sandbox.ts";
import { collectNamed, placeInTmp, TMP_OCCUPIED } from "./shared-tmp.ts";

export const NO_SANDBOX: Sandbox = {
  kind: "none",
  async open(paths) {
    if (!(await placeInTmp(paths.slashTmp, RUNS_ROOT, process.getuid?.())))
      return { ok: false, problems: [TMP_OCCUPIED] };
    const since = Date.now();
    const session: SandboxSession = {
      sandboxed: false,
      confine: async () => ({ kind: "none" }),
      collect: async (named) => ({ ok: true, value: await collectNamed(paths, named, since) }),
      tidy: async () => {},
      release: async () => {},
    };
    return { ok: true, value: session };
  },
};
