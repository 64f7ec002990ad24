import { html } from "hono/html";
import { AuditEvent } from "../../../domain/audit/audit.ts";
import { AuditFilter } from "../../../domain/audit/audit-filter.ts";
import { plural, printable } from "../../../domain/text/text.ts";
import { AuditEntry } from "../../../protocol/audit/chain.ts";
import { Cursor } from "../../../protocol/operator-api/replies.ts";
import { planPath, runPath } from "../../comments/addresses.ts";
import {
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

const LISTED = 100;
const FIELDS = { pull: "Pull request", stack: "Stack", person: "Person" };

const Shown = AuditEntry.pick({
  seq: true,
  at: true,
  kind: true,
  pull: true,
  actor: true,
  approvers: true,
  stackId: true,
  planId: true,
  runId: true,
  counts: true,
  detail: true,
});

function filterFields({ context }: RepositoryRequest): Record<string, string> {
  const given = [...Object.keys(FIELDS), "kind"].flatMap((key) => {
    const typed = context.req.query(key)?.trim();
    return typed ? [[key, typed.replace(/^#(?=\d+$)/, "")]] : [];
  });
  return Object.fromEntries(given);
}

function form(given: Record<string, string>): Html {
  const input = ([key, label]: [string, string]): Html =>
    html`<input name="${key}" value="${given[key] ?? ""}" aria-label="${label}" placeholder="${label}" size="14" />`;
  const option = (kind: string): Html =>
    kind === given.kind ? html`<option selected>${kind}</option>` : html`<option>${kind}</option>`;
  return html`<form class="row" role="search">
    ${Object.entries(FIELDS).map(input)}
    <select name="kind" aria-label="Event">
      <option value="">Every event</option>
      ${AuditEvent.shape.kind.options.map(option)}
    </select>
    <button>Filter</button>
  </form>`;
}

export const auditPage = repositoryPage({
  path: "/audit",
  access: "read",
  async load(request) {
    const filter = AuditFilter.safeParse(filterFields(request)).data;
    if (filter === undefined) return { valid: false, events: [], unreadable: 0, older: null };
    const paging = { limit: LISTED, cursor: Cursor.safeParse(request.context.req.query("older")).data };
    const { entries, unreadable, next, noStack } = await request.services.store.audit.history.entries(
      request.repository.id,
      filter,
      paging,
    );
    const events = entries.map((entry) => Shown.parse(entry));
    return { valid: noStack?.why !== "too-costly", events, unreadable, older: next === null ? null : String(next) };
  },
  render({ valid, events, unreadable, older }, request) {
    const { repository, canWrite } = request;
    const to = (path: typeof runPath, id: string | undefined, label: string): Cell =>
      id === undefined ? "" : canWrite ? link(path(repository, id), label) : name(id);
    const rows = events.map((event) => [
      event.seq,
      time(event.at),
      html`<span class="nowrap">${event.kind}</span>`,
      pullLink(repository, event.pull),
      printable(event.actor ?? ""),
      event.stackId === undefined ? "" : name(event.stackId),
      html`${event.counts && changeCounts(event.counts)} ${printable(event.detail ?? "")}
      ${event.approvers?.length ? `approved by ${event.approvers.join(", ")}` : ""}`,
      to(planPath, event.planId, "Diff"),
      to(runPath, event.runId, "Log"),
    ]);
    const none = valid
      ? "No entry matches."
      : "That filter is not valid. Give a pull request by its number, and a stack by its name or a simple pattern.";
    const unread = `${plural(unreadable, "line")} of the log cannot be read. An operator should run \`planlock audit verify\`.`;
    return {
      title: "Audit",
      body: html`<h1>Audit</h1>
        <p class="muted">
          ${prose("Newest first, as stored. `planlock audit verify` checks that none was changed or removed.")}
        </p>
        ${form(filterFields(request))} ${unreadable > 0 ? callout("bad", prose(unread)) : ""}
        ${rows.length === 0 ? empty(none) : table("Audit log", ["Entry", "Time", "Event", "Pull", "Who", "Stack", "Detail", "Plan", "Run"], rows)}
        ${older === null ? "" : html`<p>${link(`?${new URLSearchParams({ ...filterFields(request), older }).toString()}`, "Older entries")}</p>`}`,
    };
  },
});
