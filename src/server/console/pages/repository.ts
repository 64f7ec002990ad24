import { html } from "hono/html";
import { plural, printable } from "../../../domain/text/text.ts";
import { pullPath } from "../../comments/addresses.ts";
import { totals } from "../../comments/table.ts";
import { empty, link, table, changeCounts } from "../markup.ts";
import { checkBadges } from "../parts/pulls.ts";
import { repositoryPage } from "../route.ts";

const UNREAD = { title: "", author: "", headline: "Not read yet", checks: null, stacks: [] };

export const repositoryHome = repositoryPage({
  path: "",
  access: "read",
  async load({ services: { store }, repository }) {
    const pulls = [];
    for (const subject of await store.watches.watching(repository.id)) {
      if (subject.kind !== "pull") continue;
      const [overview, failing] = await Promise.all([store.overviews.read(subject), store.schedule.isFailing(subject)]);
      const { title, author, headline, checks, stacks } = overview ?? UNREAD;
      pulls.push({
        number: subject.number,
        title,
        author,
        headline,
        checks,
        failing,
        stacks: overview === undefined ? null : stacks.length,
        counts: totals(stacks),
        uncounted: stacks.filter(({ counts }) => counts === null).length,
      });
    }
    return { pulls: pulls.toSorted((a, b) => b.number - a.number) };
  },
  render({ pulls }, { repository }) {
    const rows = pulls.map((pull) => [
      link(pullPath(repository, pull.number), html`#${pull.number} <b>${printable(pull.title)}</b>`),
      pull.author,
      pull.stacks ?? "–",
      html`${changeCounts(pull.counts)}
      ${pull.counts !== null && pull.uncounted > 0 ? html`<div class="muted">${plural(pull.uncounted, "stack")} not counted</div>` : ""}`,
      pull.failing ? "Out of date: Planlock's last attempt failed" : pull.headline,
      checkBadges(pull),
    ]);
    const headings = ["Pull request", "Author", "Stacks", "Changes", "Status", "Checks"];
    return {
      title: "Pull requests",
      refreshSeconds: 10,
      body: html`<h1>Open pull requests</h1>
        ${rows.length === 0 ? empty("Planlock knows of no open pull request.") : table("Open pull requests", headings, rows)}`,
    };
  },
});
