import { existsSync } from "node:fs";
import { chmod, chown, lchown, readdir, readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { execa } from "execa";
import { isEmbeddedFile } from "../../src/config/environment/embedded-directory.ts";
import { type Checked, type Problem, refusal } from "../../src/domain/text/problem.ts";
import { code } from "../../src/domain/text/text.ts";
import { which } from "../../src/toolchain/which.ts";
import type { NetworkLimit } from "../network/limit/network-limit.ts";
import type { NamedPaths } from "../run-directory/named-paths.ts";
import { RUN_NAME, type RunPaths, RUNS_ROOT, writableDirectories } from "../run-directory/run-paths.ts";
import type { SandboxSession, Sandbox } from "../run-directory/sandbox.ts";
import { leaseUid, madeInTmp, removeFromTmp, removeOrphansFromTmp } from "../run-directory/uids.ts";
import { handOver } from "./hand-over.ts";
import { type HostPaths, withPrograms } from "./host-paths.ts";
import { removePrivateLeftovers } from "./private-leftovers.ts";
import { RunUsers } from "./run-users.ts";
import { OWN_FILES_REMEDY, placeInTmp, TMP_OCCUPIED, writtenAmong } from "./shared-tmp.ts";
import { UidFirewall } from "./uid-firewall.ts";
import { UserAccess } from "./user-access.ts";

/** With each one's bit in a capability set. */
const FOR_USERS = { CHOWN: 0, DAC_OVERRIDE: 1, FOWNER: 3, KILL: 5, SETGID: 6, SETUID: 7 };
const FOR_NETWORK = { NET_ADMIN: 12 };
export const CAPABILITIES = { ...FOR_USERS, ...FOR_NETWORK };

export const USER_REMEDY = `For \`user\`, run the worker as root on Linux, with util-linux, a writable /run and the capabilities ${Object.keys(FOR_USERS).join(", ")}.`;

export const USER_NETWORK_REMEDY =
  "For `user`, install the package nftables, and give the worker the capability NET_ADMIN: `cap_add` in Compose, or `securityContext.capabilities.add` in Kubernetes.";

const DATA_ENTRIES = new Set(["outbox", "git", "redis", "tools", "packages", "downloads", "database"]);

/** Only permissions stand between a run's user and the machine's files. These problems name the worker's paths. */
async function permissionProblems(
  user: UserAccess,
  { binaries, shared, secret }: HostPaths,
  sockets: readonly string[] = [],
): Promise<Problem[]> {
  const needed = [...new Set([...binaries(), ...shared])].filter((path) => existsSync(path));
  const access = await user.rightsTo([...needed, ...secret, ...sockets]);
  const may = (right: "r" | "w") => (path: string) => access.get(path)?.includes(right) === true;
  return [
    ...[...new Set(secret)].filter(may("r")).map((path) => ({
      summary: `Under the \`user\` sandbox, a pull request's code could read ${code(path)}.`,
      remedy: "Close it, or a directory above it, to other users: `chmod go-rwx`, or mount it with mode 0400.",
    })),
    ...sockets.filter(may("w")).map((path) => ({
      summary: `Under the \`user\` sandbox, a pull request's code could connect to ${code(path)}.`,
      remedy:
        "Close it to other users: `unix_socket_permissions = 0770` in PostgreSQL, or `unixsocketperm 770` in Redis.",
    })),
    ...needed
      .filter((path) => !may("r")(path))
      .map((path) => ({
        summary: `Under the \`user\` sandbox, runs cannot reach ${code(path)}.`,
        remedy:
          "Move it out of private directories, such as a home or `PLANLOCK_DATA_DIR`, to where any user can read.",
      })),
    ...needed.filter(may("w")).map((path) => ({
      summary: `Under the \`user\` sandbox, a pull request's code could write ${code(path)}.`,
      remedy: "Run `chmod -R go-w` on it.",
    })),
  ];
}

async function lacking(capabilities: Record<string, number>): Promise<string | undefined> {
  const [, held = "0"] = /^CapEff:\s+(\w+)/m.exec(await readFile("/proc/self/status", "utf8")) ?? [];
  const absent = Object.entries(capabilities).filter(([, bit]) => ((BigInt(`0x${held}`) >> BigInt(bit)) & 1n) === 0n);
  return absent.length > 0 ? `The worker lacks ${absent.map(([name]) => name).join(", ")}.` : undefined;
}

async function firewallFor(limit: NetworkLimit, path: string): Promise<UidFirewall> {
  const summary = await lacking(FOR_NETWORK);
  if (summary !== undefined) throw new Error(summary);
  return new UidFirewall(limit, path);
}

async function obstacle(path: string): Promise<string | undefined> {
  if (process.platform !== "linux" || process.getuid?.() !== 0) return "The worker is not root on Linux.";
  const summary = await lacking(FOR_USERS);
  if (summary !== undefined) return summary;
  if (which("flock", path) === undefined) return "`flock` is not installed.";
  const protection = await readFile("/proc/sys/fs/protected_hardlinks", "utf8").catch(() => "");
  if (protection.trim() !== "0") return undefined;
  return "`fs.protected_hardlinks` is off, so a run could link any file into its bundle.";
}

/** Closes the data directory to other users, unless it also holds something that is not Planlock's. */
async function closeDataDirectory(dataDir: string): Promise<void> {
  if ((await readdir(dataDir)).every((entry) => DATA_ENTRIES.has(entry) || isEmbeddedFile(entry)))
    await chmod(dataDir, 0o700);
}

/**
 * A run's files in /tmp are known by its uid. They are copied with the run's rights, so it cannot have the worker read
 * a file for it.
 */
async function collect(paths: RunPaths, uid: number, named: NamedPaths): Promise<Checked<string[]>> {
  const made = (madeInTmp().get(uid) ?? []).filter((path) => !RUN_NAME.test(basename(path)));
  if (made.length > 0) {
    const options = { uid, gid: uid, cwd: "/", input: made.join("\0"), reject: false };
    if ((await execa("xargs", ["-0", "cp", "-RPp", "-t", paths.slashTmp, "--"], options)).failed) {
      const summary = "The plan left a file in `/tmp` that could not be copied for its apply.";
      return refusal(summary, OWN_FILES_REMEDY);
    }
  }
  const copied = new Set(made);
  const elsewhere = writtenAmong(named.anywhere(), uid, 0).filter(
    ({ inTmp = "", found }) => found.isFile() && !copied.has(join(RUNS_ROOT, inTmp.split("/")[0] ?? "")),
  );
  if (elsewhere.every(({ found }) => (found.mode & 0o004) !== 0))
    return { ok: true, value: elsewhere.map(({ path }) => path) };
  const summary = "The plan left a private file outside its directories, which its apply's user could not read.";
  return refusal(summary, OWN_FILES_REMEDY);
}

/** Each run gets a uid that nothing else on the machine has. */
export async function userSandbox(host: HostPaths, limit: NetworkLimit | undefined): Promise<Checked<Sandbox>> {
  const summary = await obstacle(host.path);
  const setpriv = which("setpriv", host.path);
  if (summary !== undefined || setpriv === undefined) {
    return refusal(summary ?? "`setpriv` is not installed.", USER_REMEDY);
  }
  await closeDataDirectory(host.dataDir);
  const trial = await leaseUid();
  const problems = await permissionProblems(new UserAccess(trial.uid), host).finally(() => trial.release());
  if (problems.length > 0) return { ok: false, problems };

  const users = new RunUsers(limit && (await firewallFor(limit, host.path)), limit?.closed);
  const sandbox: Sandbox = {
    kind: "user",
    async open(paths, log, needs = []) {
      await removeOrphansFromTmp();
      const user = await users.take();
      const { rules, access, lease } = user;
      const { uid } = lease;
      let release: Promise<void> | undefined;
      const session: SandboxSession = {
        sandboxed: true,
        async confine({ writesPlan, granted }) {
          await rules?.update(granted);
          await lchown(paths.plan, writesPlan ? uid : 0, uid);
          await chmod(paths.plan, 0o640);
          return { kind: "user", uid, setpriv };
        },
        collect: (named) => collect(paths, uid, named),
        tidy: () => removeFromTmp(uid),
        release: () => (release ??= users.giveBack(user)),
      };
      let opened = false;
      try {
        // Again at each run, since a secret's file is replaced when it rotates.
        const found = await permissionProblems(access, withPrograms(host, needs), [...(limit?.sockets ?? [])]);
        for (const problem of found) log.write(`${problem.summary} ${problem.remedy}`);
        if (found.length > 0) {
          const summary = "The permissions of the worker's files do not let it run this stack safely.";
          const remedy = "Ask an operator to read the run log, then comment `/plan`.";
          return refusal(summary, remedy);
        }
        await removePrivateLeftovers(uid);
        await handOver([...writableDirectories(paths), paths.slashTmp], uid);
        if (!(await placeInTmp(paths.slashTmp, RUNS_ROOT))) return { ok: false, problems: [TMP_OCCUPIED] };
        await chown(paths.root, 0, uid);
        await chmod(paths.root, 0o710);
        opened = true;
        return { ok: true, value: session };
      } finally {
        if (!opened) await session.release();
      }
    },
  };
  return { ok: true, value: sandbox };
}
