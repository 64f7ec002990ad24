import { hash } from "node:crypto";
import { relative } from "node:path";
import { sign } from "../../src/config/environment/keyring.ts";
import { type ChangedFiles, MAX_LISTED_FILES } from "../../src/domain/plans/changed-files.ts";
import { shorten } from "../../src/domain/text/text.ts";
import type { Baseline } from "../bundle/baseline.ts";
import { laterSnapshot } from "../bundle/contents.ts";
import type { Snapshot } from "../bundle/snapshot.ts";
import type { Plan } from "../drivers/driver.ts";
import { changedFiles } from "../drivers/planned-code/changed-files.ts";
import type { Context } from "./context.ts";
import type { CheckedCode } from "./show.ts";
import { give, type Step } from "./step.ts";

const MAX_PATH_LENGTH = 200;
const MAX_LOGGED_FILES = 10_000;

/**
 * Adds to the plan the files that it changed for its apply. They go into its fingerprint, as does the code that is not
 * committed, so that a plan which differs only in those is not taken for the one that was approved.
 */
export const nameChangedFiles: Step<
  Context & CheckedCode & { baseline: Baseline; plan: Plan; bundled?: Snapshot | undefined },
  { plan: Plan }
> = async ({ directory, run, services, baseline, plan, checked, bundled }) => {
  if (checked === null) return give({ plan });
  const after = bundled ? give(bundled) : await laterSnapshot(directory.paths, baseline.checkedOut);
  if (!after.ok) return after;
  const found = [...checked.named, ...(await changedFiles(baseline, after.value, checked.layout))];
  const byPath = new Map(found.map((file) => [file.path, file.change]));
  const all = [...byPath].map(([path, change]) => ({ path: relative(baseline.tree, path), change }));
  if (all.length === 0 && checked.uncommitted === null) return give({ plan });
  const covered = hash(
    "sha256",
    JSON.stringify([plan.fingerprint, checked.uncommitted, all, found.map(({ mark }) => mark)]),
  );
  const fingerprint = sign(services.keys, "fingerprint", `files/1:${covered}`);
  if (all.length === 0) return give({ plan: { ...plan, fingerprint } });

  const named = all.flatMap(({ path, change }) => (change === "added" ? [] : [{ path, change }]));
  const added = all.filter(({ change }) => change === "added");
  const lines = [...named, ...added].slice(0, MAX_LOGGED_FILES).map(({ path, change }) => `${change}: ${path}`);
  run.log.write(["Files that the plan changed:", ...lines].join("\n  "));
  const listed = named
    .slice(0, MAX_LISTED_FILES)
    .map(({ path, change }) => ({ path: shorten(run.redactor.redact(path), MAX_PATH_LENGTH), change }));
  const files: ChangedFiles = { listed, omitted: named.length - listed.length, added: added.length };
  return give({ plan: { ...plan, fingerprint, files } });
};
