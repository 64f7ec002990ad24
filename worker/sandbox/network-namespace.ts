import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { Socket } from "node:net";
import { runNft, systemProgram } from "../network/limit/nftables.ts";
import type { Rule } from "../network/limit/rules.ts";
import { DEVICE, limitTable, loopbackTables, SUBNET } from "./namespace-tables.ts";

const START_MS = 60_000;

/** A signal to the worker's whole service must not take the network from an apply that is saving its state. */
const IGNORE_SIGNALS = "trap '' HUP INT TERM PIPE";

/**
 * Sets the namespace up and keeps it, until its input closes and no other process is in it. So it outlives a killed
 * worker for as long as the run does. slirp4netns ends with it, when descriptor 3 closes.
 */
const HOLDER = `${IGNORE_SIGNALS}
set -e
cd /proc/sys/net
for device in all default; do
  echo 1 >ipv4/conf/$device/route_localnet
  echo 1 >ipv4/conf/$device/accept_local
  echo 0 >ipv4/conf/$device/rp_filter
  [ -d ipv6 ] || continue
  echo 1 >ipv6/conf/$device/accept_ra
  echo 0 >ipv6/conf/$device/accept_dad
  echo 0 >ipv6/conf/$device/router_solicitation_delay
done
echo 0 0 >ipv4/ping_group_range
echo ready
read -r _ || :
in_use() {
  for other in /proc/[0-9]*/ns/net; do
    if [ "$other" != /proc/$$/ns/net ] && [ "$other" -ef /proc/$$/ns/net ]; then return 0; fi
  done
  return 1
}
while in_use; do "$1" 1 || :; done`;

export type NamespacePrograms = Record<"unshare" | "nsenter" | "slirp4netns" | "nft" | "sleep", string>;

export function namespacePrograms(path: string): NamespacePrograms {
  const find = (name: string): string => systemProgram(name, path);
  return {
    nft: find("nft"),
    slirp4netns: find("slirp4netns"),
    unshare: find("unshare"),
    nsenter: find("nsenter"),
    sleep: find("sleep"),
  };
}

/** Resolves once the child writes to that descriptor. From then on the child does not keep the worker alive. */
async function untilReady(child: ChildProcess, descriptor: number, name: string): Promise<void> {
  let said = "";
  child.stderr?.on("data", (chunk) => (said = (said + String(chunk)).slice(-1000)));
  for (const pipe of child.stdio ?? []) pipe?.on("error", () => {});
  await new Promise<void>((resolve, reject) => {
    const fail = (why: string): void => reject(new Error(`\`${name}\` failed: ${why}`));
    setTimeout(fail, START_MS, "it did not start in time").unref();
    child.stdio?.[descriptor]?.once("data", () => resolve());
    child.on("error", ({ message }) => fail(message));
    if (child.stderr) {
      const causes = (): string[] => said.split("\n").filter((line) => !/^(WARNING|sent|received|$)/.test(line));
      Promise.all([once(child, "exit"), once(child.stderr, "close")]).then(() => fail(causes().join(" ")), reject);
    }
  });
  child.unref();
  for (const pipe of child.stdio) if (pipe instanceof Socket) pipe.unref();
}

const isRunning = ({ exitCode, signalCode }: ChildProcess): boolean => exitCode === null && signalCode === null;

/**
 * A network of its own for one run at a time, with slirp4netns as the way out. It belongs to a user namespace above
 * the one that `bwrap` makes, so the run has no right over its rules. The worker needs no privilege for any of it.
 */
export class NetworkNamespace {
  /** Put before a command, it runs that in the namespace, as root there. */
  readonly launcher: string[];
  readonly #nft: string;
  readonly #holder: ChildProcess;
  readonly #slirp: ChildProcess;
  #loaded: string | undefined;

  private constructor({ nsenter, nft }: NamespacePrograms, holder: ChildProcess, slirp: ChildProcess) {
    this.launcher = [nsenter, `--target=${holder.pid}`, "--user", "--net", "--preserve-credentials", "--"];
    this.#nft = nft;
    this.#holder = holder;
    this.#slirp = slirp;
  }

  /** Nothing may run in it before `load`. */
  static async create(programs: NamespacePrograms): Promise<NetworkNamespace> {
    const apart = { cwd: "/", env: {}, detached: true };
    const holding = ["--user", "--map-root-user", "--net", "/bin/sh", "-c", HOLDER, "planlock-network", programs.sleep];
    const holder = spawn(programs.unshare, holding, { ...apart, stdio: ["pipe", "pipe", "pipe", "pipe"] });
    try {
      await untilReady(holder, 1, "unshare");
      const command = [
        [programs.slirp4netns, "--configure", "--mtu=65520", `--cidr=${SUBNET}`, "--disable-dns"],
        hasIPv6() ? ["--enable-ipv6"] : [],
        ["--enable-sandbox", "--enable-seccomp", "--exit-fd=3", "--ready-fd=4", String(holder.pid), DEVICE],
      ].flat();
      const slirp = spawn("/bin/sh", ["-c", `${IGNORE_SIGNALS}; exec "$@"`, "sh", ...command], {
        ...apart,
        stdio: ["ignore", "ignore", "pipe", holder.stdio[3], "pipe"],
      });
      holder.stdio[3]?.destroy();
      await untilReady(slirp, 4, "slirp4netns");
      return new NetworkNamespace(programs, holder, slirp);
    } catch (error) {
      holder.stdin?.destroy();
      throw error;
    }
  }

  get isAlive(): boolean {
    return isRunning(this.#holder) && isRunning(this.#slirp);
  }

  /** It costs nothing when the rules are those of the last call, whichever run made it. */
  async load(rules: readonly Rule[]): Promise<void> {
    const table = limitTable(rules);
    if (table === this.#loaded) return;
    const first = this.#loaded === undefined ? loopbackTables({ ipv6: hasIPv6() }) : "";
    await runNft([...this.launcher, this.#nft], table + first);
    this.#loaded = table;
  }

  close(): void {
    this.#holder.stdin?.destroy();
  }
}

function hasIPv6(): boolean {
  return existsSync("/proc/sys/net/ipv6");
}
