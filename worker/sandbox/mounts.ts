import { existsSync, lstatSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { which } from "../../src/toolchain/which.ts";
import { isWithin } from "../run-directory/run-paths.ts";
import { realOrNothing } from "../run-directory/untrusted.ts";
import type { HostPaths } from "./host-paths.ts";

const SOFTWARE = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/var/lib/ca-certificates"];

/** Never the whole of /etc, nor of /etc/ssl: both hold keys. */
const CONFIGURATION = [
  ["resolv.conf", "hosts", "host.conf", "nsswitch.conf", "gai.conf", "services", "protocols"],
  ["ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"],
  ["pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "pki/ca-trust", "ssh/ssh_known_hosts"],
  ["passwd", "group", "localtime", "os-release", "alternatives", "ld.so.cache"],
].flatMap((names) => names.map((name) => join("/etc", name)));

const MAX_COPIED_BYTES = 256 * 1024;

/** A prefix's `etc`, `envs` and dot files can hold credentials. */
const PARTS_OF_A_PREFIX = ["bin", "lib", "lib64", "libexec", "share", "ssl/cacert.pem", "ssl/cert.pem"];

/** The options of `bwrap` that put something `at` a path inside the sandbox. */
export interface Mount {
  at: string;
  options: string[];
}

/** A lone binary needs only itself. One from conda or Homebrew, or a git built by hand, needs what lies beside it. */
function installationOf(program: string, home: string): string[] {
  const real = realOrNothing(program) ?? program;
  const [, brew] = /^(.+)\/Cellar\//.exec(real) ?? [];
  if (brew !== undefined) return [program, ...["Cellar", "opt", "lib"].map((part) => join(brew, part))];
  const prefix = dirname(dirname(real));
  if (isWithin(prefix, home) || prefix === join(home, ".local")) {
    return [program, join(prefix, "libexec/git-core")];
  }
  const isPrefix = ["conda-meta", "libexec/git-core"].some((mark) => existsSync(join(prefix, mark)));
  return [program, ...(isPrefix ? PARTS_OF_A_PREFIX.map((part) => join(prefix, part)) : [])];
}

/** The path and each link that it leads through. */
function namesOf(path: string): string[] {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return [path];
  return [path, ...namesOf(resolve(realpathSync.native(dirname(path)), readlinkSync(path)))];
}

/** Copying a small file into the sandbox's root, which ends up read-only, is faster than mounting it. */
function isCopied(real: string): boolean {
  const found = CONFIGURATION.includes(real) ? statSync(real, { throwIfNoEntry: false }) : undefined;
  return found?.isFile() === true && found.size <= MAX_COPIED_BYTES;
}

/** The nearest of `places` that `place` lies below. */
function nearestAbove(place: string, places: { has(place: string): boolean }): string | undefined {
  const parent = dirname(place);
  if (parent === place) return undefined;
  return places.has(parent) ? parent : nearestAbove(parent, places);
}

/**
 * The mounts that show a run the machine's software, read-only. Everything is mounted at its real path,
 * so a secret that lies inside something shown has one place at which to be covered. It is worked out for each run,
 * since secrets rotate, and by blocking calls, since there are hundreds and the kernel has each answer at hand.
 */
export function machineMounts({ path, binaries, shared, secret }: HostPaths): Mount[] {
  const home = realOrNothing(homedir()) ?? homedir();
  const programs = [
    ...["sh", "git", "git-lfs", "terragrunt", "conftest"].flatMap((name) => which(name, path) ?? []),
    ...binaries(),
  ];
  // Node runs the supervisor of Terragrunt.
  const installations = [...programs, process.execPath].flatMap((program) => installationOf(program, home));
  const shown = new Set<string>();
  const links = new Map<string, string>();
  for (const wanted of new Set([...SOFTWARE, ...CONFIGURATION, ...installations, ...shared])) {
    const real = realOrNothing(wanted);
    if (real === undefined || isWithin(real, home)) continue;
    shown.add(real);
    if (real === wanted) continue;
    for (const name of namesOf(resolve(wanted))) if (name !== real) links.set(name, real);
  }

  const covers = new Map<string, string[]>();
  for (const real of secret.flatMap((hidden) => realOrNothing(hidden) ?? [])) {
    if (!shown.has(real) && nearestAbove(real, shown) === undefined) continue;
    covers.set(real, statSync(real).isDirectory() ? ["--tmpfs", real] : ["--ro-bind", "/dev/null", real]);
  }
  const mounts = new Map<string, string[]>();
  // Each mount slows every command, so what a directory above it shows already gets none.
  const decided = new Set([...shown, ...covers.keys()]);
  for (const real of shown) {
    const above = nearestAbove(real, decided);
    if (above === undefined || covers.has(above))
      mounts.set(real, [isCopied(real) ? "--file" : "--ro-bind", real, real]);
  }
  for (const [name, real] of links) {
    if ((nearestAbove(name, shown) ?? nearestAbove(name, links)) === undefined)
      mounts.set(name, ["--symlink", real, name]);
  }
  // Parents first, so that a tool inside a covered directory is shown again.
  return [...new Map([...mounts, ...covers])]
    .sort(([a], [b]) => a.length - b.length)
    .map(([at, options]) => ({ at, options }));
}
