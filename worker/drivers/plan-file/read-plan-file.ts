import { type Checked, refusal } from "../../../src/domain/text/problem.ts";
import { messageOf } from "../../../src/domain/text/text.ts";
import type { Baseline } from "../../bundle/baseline.ts";
import { readLock } from "../../providers/lock-file.ts";
import { readPlainFile } from "../../run-directory/untrusted.ts";
import type { Commands } from "../commands/commands.ts";
import { isRemoteRun, REMOTE_EXECUTION } from "../commands/hosted.ts";
import { type Attempt, unusablePlan } from "../driver.ts";
import type { PlanJson } from "../plan/plan-json.ts";
import { agrees } from "./agreement.ts";
import { cleanShow } from "./clean-show.ts";
import { decrypt, encryptedData } from "./decrypt.ts";
import { MAX_PLAN_BYTES, parseSavedPlan, type SavedPlan } from "./saved-plan.ts";

export type ShownPlan = PlanJson & { json: string };

const UNREADABLE = refusal(
  `The plan file is not as the binary writes one, or exceeds ${MAX_PLAN_BYTES / 2 ** 20} MiB.`,
  "Remove any hook or script that writes to it, or split the stack into smaller ones.",
);

const DISAGREES = refusal(
  "What `show -json` printed differs from the changes in the plan file.",
  "Check the stack's providers, and its `binary` or `engine`: one of them altered the output.",
);

/** The worker's own reading of the run's plan file. */
export async function openPlanFile(commands: Commands): Promise<Checked<SavedPlan>> {
  const { paths, log } = commands.session.site;
  const file = await readPlainFile(paths.plan, MAX_PLAN_BYTES);
  if (file === undefined) return UNREADABLE;
  if (commands.isHosted && isRemoteRun(file)) return { ok: false, problems: [REMOTE_EXECUTION] };
  const encrypted = encryptedData(file);
  const plain: Checked<Buffer> = encrypted ? await decrypt(commands, encrypted) : { ok: true, value: file };
  if (!plain.ok) return plain;
  try {
    return { ok: true, value: parseSavedPlan(plain.value) };
  } catch (fault) {
    log.write(`The plan file cannot be read: ${messageOf(fault)}`);
    return UNREADABLE;
  }
}

/** The plan's JSON form, from a clean sandbox, and only if it says what the file does. */
export async function showPlan(
  commands: Commands,
  saved: SavedPlan,
  lock: string | null,
  baseline?: Baseline,
): Promise<Checked<ShownPlan>> {
  const shown = await commands.planIn(await cleanShow(commands, saved, lock, baseline));
  if (!shown.ok) return shown;
  // A value that cannot be decoded is not the one that was printed.
  return (await agrees(saved, shown.value, commands.version.product).catch(() => false)) ? shown : DISAGREES;
}

/** For an apply, after its `init`. `reviewed` is the SHA-256 of the plan that was shown, which early bundles lack. */
export async function showStoredPlan(commands: Commands, reviewed: string | undefined): Promise<Attempt<ShownPlan>> {
  const { session } = commands;
  const saved = await openPlanFile(commands);
  // Such a bundle may be encrypted in a way that only the binary can open.
  if (!saved.ok) return reviewed === undefined ? commands.planIn(await session.run("show", commands.showFlags)) : saved;
  if (reviewed !== undefined && saved.value.sha256 !== reviewed) {
    return unusablePlan("The stored plan file is not the one whose changes were shown.");
  }
  return showPlan(commands, saved.value, await readLock(session.site.paths.tree, session.directory));
}
