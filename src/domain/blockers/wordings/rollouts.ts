import type { Freeze } from "../../rollouts/rollout.ts";
import { code, moment, some } from "../../text/text.ts";
import { typed } from "../../text/typed-command.ts";
import { BLOCKED, wording, remediedByApply } from "../wording.ts";
import { BEHIND_BLOCKED, type Ahead } from "./layers.ts";

type Waiting = { why: "earlier-waves" | "probes" } | { why: "bake"; until: number };

function waitsFor(data: Waiting): string {
  switch (data.why) {
    case "earlier-waves":
      return "It waits for the waves before its own.";
    case "bake":
      return `It waits while the wave before bakes, until ${moment(data.until)}.`;
    case "probes":
      return "It waits for the probes before it.";
  }
}

export const ROLLOUTS = {
  /** An `incident` is a freeze that an operator set with `planlock freeze`. */
  frozen: wording("❄️ Frozen", (data: { freeze: Freeze; incident: boolean; until: number | null }) => {
    const { name, when, reason } = data.freeze;
    const timeZone = when.kind === "recurring" ? when.timezone : "UTC";
    const end = data.until === null ? "it is lifted" : moment(data.until, timeZone);
    const lift = data.incident
      ? `An operator lifts it with ${code(`planlock freeze --lift ${name}`)}.`
      : "A pull request that takes it out of planlock.yml lifts it.";
    return {
      summary: `The freeze ${code(name)} stops applies until ${end}${reason === undefined ? "" : `: ${reason}`}`,
      remedy: `Give the command after that, or have an admin comment ${typed("override-freeze", "REASON")} first. ${lift}`,
    };
  }),
  stopped: remediedByApply(BEHIND_BLOCKED, ({ why, ahead }: Ahead & { why: "probe-failing" | "unapplied" }) => ({
    summary: {
      "probe-failing": `It goes after ${some(ahead)}, where a probe is failing.`,
      unapplied: `Its wave goes after ${some(ahead)}, which was not applied.`,
    }[why],
    remedy: "Comment `/apply` again once that is put right.",
  })),
  waiting: wording(BLOCKED, (data: Waiting) => ({
    summary: waitsFor(data),
    remedy: "It then goes on by itself, if nothing else stands in the way.",
  })),
  "needs-promotion": wording(BLOCKED, ({ wave }: { wave: string }) => ({
    summary: `The wave ${code(wave)} waits for a person.`,
    remedy: "Comment `/promote`.",
  })),
  "circular-waves": wording(BLOCKED, ({ ahead }: Ahead) => ({
    summary: `Waves and dependencies put it both before and after ${some(ahead)}.`,
    remedy: "On the default branch, move what is depended on to an earlier wave.",
  })),
};
