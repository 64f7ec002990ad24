import { type Checked, type Problem, refusal } from "../../src/domain/text/problem.ts";
import { which } from "../../src/toolchain/which.ts";
import type { NetworkLimit } from "../network/limit/network-limit.ts";
import { asSeen, type RunPaths, RUNS_ROOT, writableDirectories } from "../run-directory/run-paths.ts";
import type { Access, Sandbox, SandboxSession } from "../run-directory/sandbox.ts";
import { type HostPaths, withPrograms } from "./host-paths.ts";
import { machineMounts, type Mount } from "./mounts.ts";
import { NamespacePool } from "./namespace-pool.ts";
import { hidesFiles, overPrivateTmp, removeMountPoints } from "./private-tmp.ts";
import { OWN_FILES_REMEDY, TMP_OCCUPIED } from "./shared-tmp.ts";

/** The network is the one that `bwrap` is started in. The watchdog starts a session without a terminal, so `--new-session` is not needed. */
const ISOLATION = [
  ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
  ["--die-with-parent", "--cap-drop", "ALL"],
  ["--dev", "/dev"],
  // In a run's network namespace, `bwrap` starts as root.
  ["--uid", String(process.getuid?.()), "--gid", String(process.getgid?.())],
].flat();

export const BUBBLEWRAP_REMEDY =
  "For `bubblewrap`, install `bwrap` on the worker's `PATH` and allow it unprivileged user namespaces.";

export const BUBBLEWRAP_NETWORK_REMEDY =
  "For `bubblewrap`, install the packages nftables, slirp4netns and util-linux, and let the worker open `/dev/net/tun` and use `unshare --user --net`.";

const SHARED_MEMORY: Problem = {
  summary: "A data source names a file in `/dev/shm`, which does not last from the plan to its apply.",
  remedy: OWN_FILES_REMEDY,
};

/** Under the stack's stable name, so that paths are the same under every sandbox. */
function runMounts(paths: RunPaths, { writesPlan, sharing, reading }: Access): Mount[] {
  const mount = (option: string, path: string, source = path): Mount => {
    const at = asSeen(paths, path);
    return { at, options: [option, source, at] };
  };
  if (reading !== undefined) {
    const shown = [paths.tools, paths.cliConfig, paths.providers].map((path) => mount("--ro-bind-try", path));
    // The binary, an engine and its bridge are named by the worker's own paths.
    const { root, seenRoot } = paths;
    const alias = root === seenRoot ? [] : [{ at: root, options: ["--symlink", seenRoot, root] }];
    return [...shown, ...reading.writable.map((path) => mount("--bind", path)), ...alias];
  }
  return [
    ...writableDirectories(paths).map((directory) => mount("--bind", directory)),
    ...(sharing === undefined
      ? []
      : [mount("--ro-bind", paths.tree, sharing.borrowed.path), mount("--bind", sharing.own)]),
    ...[paths.cliConfig, paths.variables, paths.backend, paths.tools].map((file) => mount("--ro-bind-try", file)),
    mount(writesPlan ? "--bind" : "--ro-bind", paths.plan),
  ];
}

/** Each command gets namespaces of its own, in which nothing exists but the run and the machine's software. */
export function bubblewrapSandbox(host: HostPaths, limit: NetworkLimit | undefined): Checked<Sandbox> {
  const program = which("bwrap", host.path);
  if (program === undefined) {
    return refusal("`bwrap` is not installed.", BUBBLEWRAP_REMEDY);
  }
  const namespaces = limit && new NamespacePool(limit, host.path);
  const sandbox: Sandbox = {
    kind: "bubblewrap",
    async open(paths, _log, needs = []) {
      const machine = machineMounts({
        ...withPrograms(host, needs),
        secret: [...host.secret, ...(limit?.sockets ?? [])],
      });
      // A plan on another worker wrote it, and this one shows its own software under that name.
      if (hidesFiles(paths, machine)) return { ok: false, problems: [TMP_OCCUPIED] };
      const network = namespaces?.lease();
      const session: SandboxSession = {
        sandboxed: true,
        async confine(access) {
          const { reading, granted } = access;
          const launcher = reading?.bare ? undefined : await network?.launcher(granted);
          const shown = [...machine, ...runMounts(paths, access)];
          const options = [
            ISOLATION,
            reading?.bare ? ["--unshare-net"] : ["--proc", "/proc"],
            reading ? ["--tmpfs", RUNS_ROOT, ...shown.flatMap((mount) => mount.options)] : overPrivateTmp(paths, shown),
            ["--remount-ro", "/"],
          ].flat();
          return { kind: "bubblewrap", program, options, launcher: launcher ?? [] };
        },
        async collect(named) {
          removeMountPoints(paths, machine);
          const isShared = (path: string): boolean => path.startsWith("/dev/shm/");
          const isLost = named.mentions('"/dev/shm/') && [...named.byDataSources()].some(isShared);
          return isLost ? { ok: false, problems: [SHARED_MEMORY] } : { ok: true, value: [] };
        },
        tidy: async () => {},
        release: async () => network?.release(),
      };
      return { ok: true, value: session };
    },
  };
  return { ok: true, value: sandbox };
}
