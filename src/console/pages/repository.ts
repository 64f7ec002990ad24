import { html } from "hono/html";
import { printable } from "../../core/text.ts";
import { pullPath } from "../../views/addresses.ts";
import { totals } from "../../views/table.ts";
import { empty, link, table, tally } from "../markup.ts";
import { checkBadges } from "../parts/pulls.ts";
import { repositoryPage } from "../route.ts";

export const repositoryHome = repositoryPage({
  path: "",
  access: "read",
  async load({ services: { store }, repository }) {
    const pulls = [];
    for (const subject of await store.records.openSubjects(repository.id)) {
      const board = subject.kind === "pull" ? await store.boards.read(subject) : undefined;
      if (board === undefined) continue;
      const { number, title, author, headline, checks, stacks } = board;
      pulls.push({ number, title, author, headline, checks, stacks: stacks.length, counts: totals(stacks) });
    }
    return { pulls: pulls.toSorted((a, b) => b.number - a.number) };
  },
  render({ pulls }, { repository }) {
    const rows = pulls.map((pull) => [
      link(pullPath(repository, pull.number), html`#${pull.number} <b>${printable(pull.title)}</b>`),
      pull.author,
      pull.stacks,
      tally(pull.counts),
      pull.headline,
      checkBadges(pull),
    ]);
    const headings = ["Pull request", "Author", "Stacks", "Changes", "Status", "Checks"];
    return {
      title: "Pull requests",
      refreshSeconds: 10,
      body: html`<h1>Open pull requests</h1>
        ${rows.length === 0 ? empty("No pull request is open.") : table("Open pull requests", headings, rows)}`,
    };
  },
});
