import { existsSync } from "node:fs";
import { readlink, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { findProgram } from "../engines/binary.ts";
import { isWithin } from "../workspace/run-paths.ts";
import type { Surroundings } from "./surroundings.ts";

const SOFTWARE = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/var/lib/ca-certificates"];

/** Never the whole of /etc, nor of /etc/ssl: both hold keys. */
const CONFIGURATION = [
  ["resolv.conf", "hosts", "host.conf", "nsswitch.conf", "gai.conf", "services", "protocols"],
  ["ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"],
  ["pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "pki/ca-trust", "ssh/ssh_known_hosts"],
  ["passwd", "group", "localtime", "os-release", "alternatives", "ld.so.cache"],
].flatMap((names) => names.map((name) => join("/etc", name)));

/** A prefix's `etc`, `envs` and dot files can hold credentials. */
const PARTS_OF_A_PREFIX = ["bin", "lib", "lib64", "libexec", "share", "ssl/cacert.pem", "ssl/cert.pem"];

function realOrNothing(path: string): Promise<string | undefined> {
  return realpath(path).catch(() => undefined);
}

/** A lone binary needs only itself. One from conda or Homebrew, or a git built by hand, needs what lies beside it. */
async function installationOf(program: string, home: string): Promise<string[]> {
  const real = (await realOrNothing(program)) ?? program;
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
async function namesOf(path: string): Promise<string[]> {
  const target = await readlink(path).catch(() => undefined);
  return target === undefined ? [path] : [path, ...(await namesOf(resolve(await realpath(dirname(path)), target)))];
}

/**
 * The options of `bwrap` that show a run the machine's software, read-only. Everything is mounted at its real path,
 * so a secret that lies inside something shown has one place at which to be covered.
 */
export async function machineMounts({ path, binaries, shared, secret }: Surroundings): Promise<string[]> {
  const home = (await realOrNothing(homedir())) ?? homedir();
  const programs = [
    ...["sh", "git", "terragrunt", "conftest"].flatMap((name) => findProgram(name, path) ?? []),
    ...binaries(),
  ];
  // Node runs the supervisor of Terragrunt.
  const installations = await Promise.all(
    [...programs, process.execPath].map((program) => installationOf(program, home)),
  );
  const shown = new Set<string>();
  const links = new Map<string, string>();
  for (const wanted of [...SOFTWARE, ...CONFIGURATION, ...installations.flat(), ...shared]) {
    const real = await realOrNothing(wanted);
    if (real === undefined || isWithin(real, home)) continue;
    shown.add(real);
    for (const name of await namesOf(resolve(wanted))) if (name !== real) links.set(name, real);
  }
  const isUnder = (places: Iterable<string>, place: string): boolean =>
    [...places].some((other) => other !== place && isWithin(other, place));

  const mounts = new Map([...shown].map((real) => [real, ["--ro-bind", real, real]]));
  for (const [name, real] of links) {
    if (!isUnder([...shown, ...links.keys()], name)) mounts.set(name, ["--symlink", real, name]);
  }
  for (const hidden of secret) {
    const real = await realOrNothing(hidden);
    if (real === undefined || !(shown.has(real) || isUnder(shown, real))) continue;
    mounts.set(real, (await stat(real)).isDirectory() ? ["--tmpfs", real] : ["--ro-bind", "/dev/null", real]);
  }
  // Parents first, so that a tool inside a covered directory is shown again.
  return [...mounts].sort(([a], [b]) => a.length - b.length).flatMap(([, options]) => options);
}
