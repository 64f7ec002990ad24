import { html } from "hono/html";
import type { InventoryItem } from "../../../domain/drift/inventory.ts";
import { plural, printable, shorten } from "../../../domain/text/text.ts";
import { planPath } from "../../comments/addresses.ts";
import { appliedVersion } from "../../comments/inventory.ts";
import { readInventory } from "../../queries/inventory.ts";
import {
  badge,
  callout,
  empty,
  link,
  name,
  prose,
  pullLink,
  table,
  changeCounts,
  time,
  type Cell,
  type Html,
} from "../markup.ts";
import { repositoryPage, type RepositoryRequest } from "../route.ts";

const MAX_VALUE_LENGTH = 300;

function driftCell({ drift }: InventoryItem, { repository, canWrite }: RepositoryRequest): Cell {
  if (drift === null) return html`<span class="muted">no schedule</span>`;
  const { verdict, at } = drift;
  const when = at === null ? "" : html`<div class="muted">${time(at)}</div>`;
  if (verdict === null) return badge("quiet", "Not checked yet");
  if (verdict.kind === "clean") return html`${badge("good", "No drift")}${when}`;
  if (verdict.kind === "unknown") return html`${badge("waiting", "Unknown")} ${prose(verdict.reason)}${when}`;
  return html`${badge("bad", "Drifted")} ${changeCounts(verdict.counts)}
  ${canWrite ? link(planPath(repository, verdict.planId), "Diff") : ""}${when}`;
}

const UNFINISHED = new Map<string | null, Html>([
  ["running", badge("busy", "Applying")],
  ["failed", badge("bad", "Apply failed")],
  ["unknown", badge("bad", "Apply outcome unknown")],
]);

/** After an apply that did not finish, the state is no longer just what was last applied. */
function holdCell({ hold }: InventoryItem, { repository }: RepositoryRequest): Cell {
  return hold === null ? "" : html`${pullLink(repository, hold.pull)} ${hold.status} ${UNFINISHED.get(hold.outcome)}`;
}

function outputsCell({ outputs }: InventoryItem): Cell {
  const lines = Object.entries(outputs).map(([output, { value }]) =>
    printable(`${output} = ${shorten(JSON.stringify(value), MAX_VALUE_LENGTH)}`),
  );
  if (lines.length === 0) return "";
  return html`<details>
    <summary>${plural(lines.length, "output")}</summary>
    <pre>${lines.join("\n")}</pre>
  </details>`;
}

export const inventoryPage = repositoryPage({
  path: "/inventory",
  access: "read",
  async load({ services, canWrite }) {
    const inventory = await readInventory(services);
    // Outputs are values, like diffs and logs.
    return canWrite ? inventory : { ...inventory, stacks: inventory.stacks.map((item) => ({ ...item, outputs: {} })) };
  },
  render({ stacks, commit, fault, issue, checking }, request) {
    const { repository, canWrite } = request;
    const rows = stacks.map((item) => [
      name(item.id),
      printable(appliedVersion(item)),
      item.applied === null
        ? ""
        : html`${item.applied.by ?? "unknown"} in ${pullLink(repository, item.applied.pull)}
            <div class="muted">${time(item.applied.at)}</div>`,
      holdCell(item, request),
      driftCell(item, request),
      ...(canWrite ? [outputsCell(item)] : []),
    ]);
    const scope =
      commit === null
        ? "Only stacks that Planlock has applied or holds are listed. It looks for the others when one has a `drift` schedule, or an operator runs `planlock inventory`."
        : `The default branch's stacks as of commit \`${commit.slice(0, 7)}\`, and any other that is applied or held.`;
    return {
      title: "Inventory and drift",
      body: html`<h1>Inventory and drift</h1>
        <p class="muted">
          ${prose(scope)} ${checking > 0 ? `${plural(checking, "drift check")} under way.` : ""}
          ${issue.url === null ? "" : link(issue.url, "The drift issue on GitHub")}
        </p>
        ${fault === null ? "" : callout("bad", prose(`The default branch's stacks could not be found. ${fault}`))}
        ${issue.trouble === null ? "" : callout("waiting", prose(issue.trouble))}
        ${rows.length === 0 ? empty("No stack is known yet.") : table("Stacks", ["Stack", "Applied", "By", "Hold", "Drift", ...(canWrite ? ["Outputs"] : [])], rows)}`,
    };
  },
});
