import { Hono } from "hono";
import { html } from "hono/html";
import { z } from "zod";
import type { Site } from "../site.ts";
import { settingsPage } from "./page.ts";

const Form = z.object({ checks: z.string(), source: z.enum(["app", "any"]), everyone: z.string().optional() });

/** A repository's settings page for the classic protection of its default branch. */
export function branchPages(site: Site): Hono {
  return new Hono().on(["GET", "POST"], "/:owner/:repo/settings/branches", async (context) => {
    const repository = site.repository(context.req.param("owner"), context.req.param("repo"));
    if (!repository) return context.text("Not Found", 404);
    const { defaultBranch, protections } = repository;
    const app = repository.installation.accepted && site.registered;
    const form = context.req.method === "POST" ? Form.safeParse(await context.req.parseBody()).data : undefined;
    if (form) {
      const appId = form.source === "app" ? app?.id : undefined;
      const checks = (form.checks.match(/[^\s,]+/g) ?? []).map((name) => ({ name, appId }));
      const classic = { checks, adminsBypass: form.everyone === undefined };
      protections.set(defaultBranch, { ...protections.get(defaultBranch), classic });
    }
    const { checks = [], adminsBypass = false } = protections.get(defaultBranch)?.classic ?? {};
    const unpinned = form?.source === "any";
    const content = html`<p role="status">${form ? "The rule is saved." : "This stands in for GitHub."}</p>
      <form method="post">
        <label>
          Status checks that are required
          <input type="text" name="checks" value="${checks.map(({ name }) => name).join(", ")}" />
        </label>
        <p>
          Seen here so far:
          ${[...new Set(repository.checkRuns.map(({ name }) => name))].toSorted().join(", ") || "none"}
        </p>
        <label>
          Their source
          <select name="source">
            ${app && html`<option value="app">${app.name}</option>`}
            <option value="any" ${unpinned ? "selected" : ""}>Any source</option>
          </select>
        </label>
        <label>
          <input type="checkbox" name="everyone" ${adminsBypass ? "" : "checked"} />
          Do not allow bypassing the above settings
        </label>
        <button>Save changes</button>
      </form>`;
    return context.html(settingsPage(`Protect ${defaultBranch} of ${repository.owner}/${repository.name}`, content));
  });
}
