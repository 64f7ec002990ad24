import { basename, posix } from "node:path";
import { LOCK_FILE, lockEntries } from "../../../src/discovery/settings/lock-file.ts";
import type { Checked } from "../../../src/domain/text/problem.ts";
import { code, shorten } from "../../../src/domain/text/text.ts";
import { PLATFORM } from "../../providers/lock-file.ts";
import type { Site } from "../site.ts";

function shellWord(word: string): string {
  return /^[\w./@+=-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

/** A command of the stack's binary, as a user types it at the repository's root. */
function commandFor({ tools, stackPath, settings }: Site, words: string): string {
  const binary = shellWord(basename(tools.binary));
  // A package's directory exists only in the run.
  if (settings.source !== null) return code(`${binary} ${words}`);
  const directory = shellWord(stackPath);
  if (tools.terragrunt === null) return code(`${binary} -chdir=${directory} ${words}`);
  return code(`terragrunt run --working-dir=${directory} --tf-path=${binary} -- ${words}`);
}

/** `providers lock` keeps the checksums that the file has, and needs the modules that `init` fetches. */
function lockRemedy(site: Site, init: "init" | "init -upgrade" = "init"): string {
  const platforms = [...new Set([PLATFORM, "darwin_arm64"])].map((platform) => `-platform=${platform}`);
  const commands = [init, `providers lock ${platforms.join(" ")}`].map((words) => commandFor(site, words));
  const run =
    site.settings.source === null
      ? `Run ${commands.join(", then ")}, and commit ${code(posix.join(site.stackPath, LOCK_FILE))}.`
      : `In the package's root module, run ${commands.join(", then ")}, and publish it with ${code(LOCK_FILE)}.`;
  const mirror = site.host.operator.providerMirror;
  if (mirror === null) return run;
  const flag = mirror.kind === "directory" ? "-fs-mirror" : "-net-mirror";
  return `${run} If the operator's \`provider_mirror\` has other builds than the registry, give the second ${code(flag)} too.`;
}

/** The binaries have no error codes. A match only picks the advice, so one that is missed costs nothing else. */
export function lockAdvice(error: string, site: Site): string | undefined {
  if (/does not match configured version constraint/.test(error)) {
    return `The stack's lock file has a provider version that its code no longer allows. ${lockRemedy(site, "init -upgrade")}`;
  }
  if (/Provider dependency changes detected|Inconsistent dependency lock file/.test(error)) {
    return `The stack's lock file does not list the providers that it needs. ${lockRemedy(site)}`;
  }
  if (/(doesn't|does not) match any of the checksums|Required plugins are not installed/.test(error)) {
    const cause = `The stack's lock file has no checksum for the provider package that runs here, on ${code(PLATFORM)}.`;
    return `${cause} ${lockRemedy(site)} If the file already covers that platform, the package has changed: find out why first.`;
  }
  if (!error.includes(LOCK_FILE) && !/read dependency lock file/i.test(error)) return undefined;
  return `The stack's lock file cannot be read, as after a merge conflict. Repair or delete it. ${lockRemedy(site)}`;
}

/** For `require_lock_file`, from the lock file's text before and after `init`, which adds each provider that it lacks. */
export function checkLock(site: Site, before: string | null, after: string | null): Checked<void> {
  const pinned = new Set(lockEntries(before ?? "").map(({ source }) => source.toLowerCase()));
  const added = lockEntries(after ?? "").filter(({ source }) => !pinned.has(source));
  if (!site.settings.requireLockFile || added.length === 0) return { ok: true, value: undefined };
  const file = posix.join(site.stackPath, LOCK_FILE);
  const remedy = `${lockRemedy(site)} Or set \`require_lock_file: false\` on the default branch.`;
  if (before === null) {
    const summary = "The stack needs providers and has no lock file, so nothing pins their versions.";
    return { ok: false, problems: [{ summary, remedy, file }] };
  }
  const names = code(shorten(added.map(({ source }) => source).join(", "), 300));
  const summary = `Nothing pins ${names}, and \`require_lock_file\` is set.`;
  const cause = "The lock file does not list the providers that the stack's code and its state need.";
  return { ok: false, problems: [{ summary, remedy: `${cause} ${remedy}`, file }] };
}
