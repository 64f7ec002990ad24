import type { UnsavedState } from "../../states/lineage.ts";
import { code, some } from "../../text/text.ts";
import { typed } from "../../text/typed-command.ts";
import { BLOCKED, wording, remediedByApply } from "../wording.ts";
import { readTheLog } from "./runs.ts";

/** A state's address, where discovery knows it. */
type Address = string | null | undefined;

/** A stack, and where its state is. */
export interface Located {
  id: string;
  address?: Address;
}

export function at(address: Address): string {
  return address ? code(address) : "its address";
}

/** Where Planlock last applied a stack. With `rerouted`, it was a merged planlock.yml that changed the address. */
export interface LastApplied {
  address: string | null;
  moved: boolean;
  rerouted: boolean;
}

export type UnexpectedState =
  | { why: "checkout-renamed"; formerAddress: string }
  | { why: "empty"; last: LastApplied; removed: boolean }
  | { why: "older-than-applied" | "another"; last: LastApplied }
  | { why: "base-unreadable" }
  | { why: "differs-from-base"; empty: boolean }
  | { why: "older-than-moved"; newerAddress: Address }
  | { why: "taken"; by: string };

function history({ address, moved, rerouted }: LastApplied): string {
  if (rerouted) return `A change to planlock.yml has led it away from ${at(address)}`;
  return `Planlock applied it before${moved ? `, to ${at(address)}` : ""}`;
}

function whyUnexpected(data: UnexpectedState, here: string): string {
  switch (data.why) {
    case "checkout-renamed":
      return `An earlier release of Planlock applied it to ${code(data.formerAddress)}, as its checkout was named \`tree\`. It now resolves to ${here}, as in any clone.`;
    case "empty":
      return `${history(data.last)}, and the state at ${here} is empty, so ${data.removed ? "nothing would be destroyed" : "everything would be created again"}.`;
    case "older-than-applied":
      return `${history(data.last)}, and the state at ${here} is an older copy, which lacks what was applied since.`;
    case "another":
      return `${history(data.last)}, and the state at ${here} is another one: its lineage and its resources differ.`;
    case "base-unreadable":
      return `Its state could not be read with the base branch's code, so Planlock cannot tell whether this pull request changes the unknown part of ${here}.`;
    case "differs-from-base":
      return `This pull request changes the unknown part of ${here}: the base branch's code leads to a state with resources, and this code to ${data.empty ? "an empty one" : "another"}.`;
    case "older-than-moved":
      return `Its state at ${here} is an older copy of the one at ${at(data.newerAddress)}.`;
    case "taken":
      return `${code(data.by)} now has the state that it had, and it has another, at ${here}.`;
  }
}

export const STATES = {
  "state-not-saved": wording("⛔ State not saved", ({ stack, unsaved }: { stack: string; unsaved: UnsavedState }) => {
    const { runId, kept } = unsaved;
    const accept = `a maintainer comments ${typed("accept-state", stack)}`;
    const cause = "An apply could not write its state to the backend, so a plan would make its changes a second time.";
    if (runId === null || !kept) {
      return {
        summary: `${cause} That state is lost.`,
        remedy: `Unlock the backend, and import or delete what the apply made. Then ${accept}.${runId === null ? "" : ` ${readTheLog(runId)}`}`,
      };
    }
    return {
      summary: `${cause} Planlock has kept that state.`,
      remedy: `An operator should fetch it with ${code(`planlock errored-state ${runId} errored.tfstate`)}, unlock the backend and \`state push\` it. Then comment ${typed("plan", stack)}. To go on without it, ${accept}.`,
    };
  }),
  "unexpected-state": wording("⛔ Unexpected state", (data: { stack: Located } & UnexpectedState) => ({
    summary: whyUnexpected(data, at(data.stack.address)),
    remedy: `Bring its state there, or correct the backend's settings, and comment ${typed("plan", data.stack.id)}. Once the state there is the right one, a maintainer can comment ${typed("accept-state", data.stack.id)}.`,
  })),
  "old-state-undecided": wording(BLOCKED, ({ stack, removed }: { stack: Located; removed: Located }) => ({
    summary: `Its state at ${at(stack.address)} is not the one that ${code(removed.id)} has at ${at(removed.address)}, which still has resources.`,
    remedy: `Copy the state there with \`init -migrate-state\` and comment \`/plan\`, or undo the change of address. Or have a maintainer decide what becomes of ${code(removed.id)}.`,
  })),
  "shared-state": wording(BLOCKED, ({ address, sharers }: { address: Address; sharers: string[] }) => ({
    summary: `Its address, ${at(address)}, leads to the state of ${some(sharers)}, so each would destroy the other's resources.`,
    remedy: "Give it a backend key or a workspace of its own.",
  })),
  "older-release": wording(BLOCKED, ({ product, ran, release }: Record<"product" | "ran" | "release", string>) => ({
    summary: `Its state is that of a stack that ran ${code(`${product} ${release}`)}. A pull request cannot pick an older release, such as ${code(ran)}.`,
    remedy: `Set ${code(`${product === "terragrunt" ? "terragrunt" : "binary"}_version: "${release}"`)} for it in planlock.yml. To go back, lower the pin after the merge.`,
  })),
  "being-compared": remediedByApply(BLOCKED, () => ({
    summary: "Its state is still being compared with another.",
    remedy: "Comment `/apply` again when the summary comment shows the result.",
  })),
};
