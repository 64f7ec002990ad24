import { existsSync, readFileSync } from "node:fs";
import { release } from "node:os";
import { coerce, gte } from "semver";
import { quietly } from "../engines/processes.ts";
import type { Sandbox } from "../run-directory/sandbox.ts";

/** Under /usr, which bubblewrap shows. */
const PRLIMIT = "/usr/bin/prlimit";
/** Since then, the kernel counts the processes of each user namespace apart from the user's others. */
const COUNTS_BY_NAMESPACE = "5.14.0";

/**
 * A fork bomb can outrun the watchdog, so the kernel gets a limit too. It lies well above the run's, because a program
 * that is refused a thread crashes without naming the cause. The kernel does not apply it to root.
 */
export function processBackstop(sandbox: Sandbox["kind"], processes: number): string[] {
  const countsTheRunAlone =
    sandbox === "user" ||
    (sandbox === "bubblewrap" && process.getuid?.() !== 0 && gte(coerce(release()) ?? "0.0.0", COUNTS_BY_NAMESPACE));
  if (!countsTheRunAlone || !existsSync(PRLIMIT)) return [];
  const most = 2 * processes + 512;
  const [, present] =
    /^Max processes +(\d+)/m.exec(quietly(() => readFileSync("/proc/self/limits", "utf8")) ?? "") ?? [];
  return Number(present) <= most ? [] : [PRLIMIT, `--nproc=${most}`, "--"];
}
