import { html } from "hono/html";
import { allHolds } from "../../../domain/holds/repository-record.ts";
import { repositoryPath } from "../../comments/addresses.ts";
import { empty, table } from "../markup.ts";
import { sitePage } from "../route.ts";

export const homePage = sitePage({
  path: "/",
  async load(request) {
    const { records, watches } = request.services.store;
    const repositories = await Promise.all(
      (await request.readable()).map(async ({ repository: { id, owner, name }, canWrite }) => {
        const [subjects, repoRecord] = await Promise.all([watches.watching(id), records.repoRecord(id)]);
        const openPulls = subjects.filter(({ kind }) => kind === "pull").length;
        const holds = repoRecord === undefined ? null : allHolds(repoRecord).length;
        return { owner, name, canWrite, openPulls, holds };
      }),
    );
    return {
      repositories: repositories.toSorted((a, b) => a.owner.localeCompare(b.owner) || a.name.localeCompare(b.name)),
    };
  },
  render({ repositories }) {
    const rows = repositories.map((each) => [
      html`<a href="${repositoryPath(each)}">${each.owner}/<b>${each.name}</b></a>`,
      each.openPulls,
      each.holds === null ? "–" : html`<a href="${repositoryPath(each, "holds")}">${each.holds}</a>`,
      each.canWrite ? "Write" : "Read",
    ]);
    const list =
      rows.length === 0
        ? empty("Your GitHub account has access to no repository that Planlock works on.")
        : table("Repositories", ["Repository", "Open pull requests", "Holds", "Your access"], rows);
    return {
      title: "Repositories",
      body: html`<h1>Repositories</h1>
        ${list}`,
    };
  },
});
