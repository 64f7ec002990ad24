import { html } from "hono/html";
import { toMessage } from "../../../domain/blockers/blocker.ts";
import { allHolds, type Hold } from "../../../domain/holds/repository-record.ts";
import { notFrozen, freezePeriodsAt } from "../../../domain/rollouts/freeze-rules.ts";
import { some } from "../../../domain/text/text.ts";
import { typed } from "../../../domain/text/typed-command.ts";
import { runPath } from "../../comments/addresses.ts";
import type { Tone } from "../../comments/overview.ts";
import { badge, callout, empty, link, name, prose, pullLink, table, time } from "../markup.ts";
import { repositoryPage } from "../route.ts";

const STATUSES: Record<Hold["status"], [Tone, string]> = {
  diverged: ["bad", "Diverged"],
  orphaned: ["bad", "Orphaned"],
  held: ["ready", "Held"],
};

function howToRelease({ status, stackId, pull }: Pick<Hold, "status" | "stackId" | "pull">): string {
  const unlock = `a maintainer comments ${typed("unlock", stackId)}`;
  if (status === "held") return `When #${pull} merges.`;
  if (status === "orphaned") return `When #${pull} is reopened and merged, or ${unlock}.`;
  return `When ${unlock}, after comparing what merged with what was applied.`;
}

export const holdsPage = repositoryPage({
  path: "/holds",
  access: "read",
  async load({ services, repository }) {
    const repoRecord = await services.store.records.repoRecord(repository.id);
    if (repoRecord === undefined) return { holds: null, freezes: [] };
    const order = Object.keys(STATUSES);
    const holds = allHolds(repoRecord)
      .map(({ hold: { apply, ...hold } }) => ({
        ...hold,
        apply: apply && { outcome: apply.outcome, runId: apply.runId },
      }))
      .toSorted((a, b) => order.indexOf(a.status) - order.indexOf(b.status) || a.takenAt - b.takenAt);
    const freezes = freezePeriodsAt([], repoRecord.freezes, Date.now()).flatMap((period) =>
      notFrozen([period]).map((blocker) => ({ summary: toMessage(blocker).summary, stacks: period.freeze.stacks })),
    );
    return { holds, freezes };
  },
  render({ holds, freezes }, { repository, canWrite }) {
    const rows = (holds ?? []).map(({ apply, ...hold }) => [
      name(hold.stackId),
      badge(...STATUSES[hold.status]),
      pullLink(repository, hold.pull),
      time(hold.takenAt),
      apply?.runId && canWrite
        ? link(runPath(repository, apply.runId), apply.outcome)
        : (apply?.outcome ?? "not started"),
      prose(howToRelease(hold)),
    ]);
    const none =
      holds === null
        ? "The holds are not known yet. Planlock reads them from GitHub before any apply."
        : "No state is held.";
    return {
      title: "Holds",
      refreshSeconds: 10,
      body: html`<h1>Holds</h1>
        <p class="muted">A pull request holds each state that it applies to, so that no other can undo its change.</p>
        ${freezes.map(({ summary, stacks }) => callout("waiting", prose(`${summary} (${stacks.length === 0 ? "every stack" : some(stacks)})`)))}
        ${rows.length === 0 ? empty(none) : table("Holds", ["Stack", "Status", "Held by", "Since", "Apply", "Released"], rows)}`,
    };
  },
});
