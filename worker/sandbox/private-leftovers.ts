import { existsSync, lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";

/** Where any user can write, besides /tmp. */
const SHARED = ["/dev/shm", "/var/tmp", "/run/lock"];

/**
 * Under `user`, before a run starts: removes what an earlier run with this uid kept from other users. What anyone can
 * read stays, since an apply may need it. `find` runs as that user, so no link can lead it to another's files.
 */
export async function removePrivateLeftovers(uid: number): Promise<void> {
  const left = SHARED.filter((directory) => existsSync(directory))
    .flatMap((directory) => readdirSync(directory).map((name) => join(directory, name)))
    .filter((path) => lstatSync(path, { throwIfNoEntry: false })?.uid === uid);
  if (left.length === 0) return;
  const removal = ["-exec", "chmod", "-R", "u+rwX", "{}", ";", "-exec", "rm", "-rf", "{}", ";"];
  const closed = ["(", "!", "-perm", "-o=r", "-o", "-type", "d", "!", "-perm", "-o=x", ")"];
  const options = { uid, gid: uid, cwd: "/", extendEnv: false, env: { PATH: "/usr/bin:/bin" }, reject: false };
  await execa("find", [...left, ...closed, "-prune", ...removal], options);
}
