import type { Checked } from "../../src/core/problem.ts";
import { findProgram } from "../engines/binary.ts";
import type { RunPaths } from "../workspace/run-paths.ts";
import { machineMounts } from "./mounts.ts";
import { type Access, type Sandbox, writableDirectories } from "./sandbox.ts";
import { type Surroundings, withNeeds } from "./surroundings.ts";

/** The network stays shared. The watchdog starts a session without a terminal, so `--new-session` is not needed. */
const ISOLATION = [
  ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
  ["--die-with-parent", "--cap-drop", "ALL"],
  ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"],
].flat();

export const BUBBLEWRAP_REMEDY =
  "For `bubblewrap`, install `bwrap` on the worker's `PATH` and allow it unprivileged user namespaces.";

/** At their own paths, which are therefore the same under every sandbox. */
function runMounts(paths: RunPaths, { writesPlan, sharing }: Access): string[] {
  const writable = writableDirectories({ ...paths, tree: sharing?.own ?? paths.tree });
  return [
    sharing === undefined ? [] : ["--ro-bind", sharing.loan.path, paths.tree],
    ...writable.map((directory) => ["--bind", directory, directory]),
    ...[paths.cliConfig, paths.variables, paths.backend, paths.tools].map((file) => ["--ro-bind-try", file, file]),
    [writesPlan ? "--bind" : "--ro-bind", paths.plan, paths.plan],
  ].flat();
}

/** Each command gets namespaces of its own, in which nothing exists but the run and the machine's software. */
export function bubblewrapSandbox(surroundings: Surroundings): Checked<Sandbox> {
  const program = findProgram("bwrap", surroundings.path);
  if (program === undefined) {
    return { ok: false, problems: [{ summary: "`bwrap` is not installed.", remedy: BUBBLEWRAP_REMEDY }] };
  }
  const sandbox: Sandbox = {
    kind: "bubblewrap",
    async enclose(paths, _log, needs = []) {
      const machine = machineMounts(withNeeds(surroundings, needs));
      return {
        ok: true,
        value: {
          sandboxed: true,
          confine: async (access) => ({
            kind: "bubblewrap",
            program,
            options: [...ISOLATION, ...machine, ...runMounts(paths, access), "--remount-ro", "/"],
          }),
          release: async () => {},
        },
      };
    },
  };
  return { ok: true, value: sandbox };
}
