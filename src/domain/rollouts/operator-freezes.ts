import { audit, beginDraft, conclude, type Decision, type Draft, type Records } from "../subjects/draft.ts";
import type { Freeze } from "./rollout.ts";
import { code } from "../text/text.ts";

/** The freezes that an operator sets and lifts. `refusal` says why nothing changed. */

const MAX_INCIDENTS = 50;

type Result = Decision & { refusal?: string };

export function inForce(freezes: readonly Freeze[], now: number): Freeze[] {
  return freezes.filter(({ when }) => when.kind !== "dated" || now < (when.until ?? Infinity));
}

function begin(records: Records, now: number): Draft {
  const draft = beginDraft(records, now);
  draft.repoRecord.freezes = inForce(draft.repoRecord.freezes, now);
  return draft;
}

/** A second freeze never replaces the first, which may be wider or longer. */
export function setFreeze(records: Records, freeze: Freeze, actor: string, now: number): Result {
  const draft = begin(records, now);
  const { freezes } = draft.repoRecord;
  if (freezes.some(({ name }) => name === freeze.name))
    return {
      ...conclude(draft),
      refusal: `The freeze ${code(freeze.name)} is on already. Give this one a \`--name\`.`,
    };
  if (freezes.length >= MAX_INCIDENTS)
    return { ...conclude(draft), refusal: `${MAX_INCIDENTS} freezes are on already. Lift one first.` };
  freezes.push(freeze);
  const scope = freeze.stacks.length === 0 ? "" : ` on ${freeze.stacks.join(", ")}`;
  audit(draft, { kind: "frozen", actor, detail: `${freeze.name}${scope}: ${freeze.reason ?? ""}` });
  return conclude(draft);
}

export function liftFreeze(records: Records, name: string, actor: string, now: number): Result {
  const draft = begin(records, now);
  const left = draft.repoRecord.freezes.filter((freeze) => freeze.name !== name);
  if (left.length === draft.repoRecord.freezes.length) {
    const refusal = `No operator's freeze ${code(name)} is on. One in planlock.yml is lifted by a pull request.`;
    return { ...conclude(draft), refusal };
  }
  draft.repoRecord.freezes = left;
  audit(draft, { kind: "freeze-lifted", actor, detail: name });
  return conclude(draft);
}
