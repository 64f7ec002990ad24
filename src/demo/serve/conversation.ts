import { html, raw } from "hono/html";
import type { Pull } from "../github/driving/pull.ts";
import type { CheckRunRecord } from "../github/records.ts";
import type { Html } from "./layout.ts";
import MarkdownIt from "markdown-it";

/** The App's comments fold with `<details>`, and escape what users wrote. A person's comment gets no HTML. */
const ofApp = new MarkdownIt({ html: true });
const ofPerson = new MarkdownIt({ breaks: true });

/** GitHub draws a Mermaid block, which this page cannot. The console has the same graph. */
const MERMAID = /^```mermaid\n[^]*?^```\n\n_.*_$/gm;

function comment(login: string, body: string): Html {
  const text = login.endsWith("[bot]") ? ofApp.render(body.replace(MERMAID, "")) : ofPerson.render(body);
  return html`<article>
    <header><b>${login}</b></header>
    <div>${raw(text)}</div>
  </article>`;
}

function check({ name, conclusion, title, detailsUrl }: CheckRunRecord): Html {
  const sign = conclusion === null ? "🟡" : conclusion === "success" ? "✅" : "❌";
  const details = detailsUrl === null ? "" : html`<a href="${detailsUrl}">Details</a>`;
  return html`<p>${sign} <b>${name}</b> ${conclusion ?? "in progress"}: ${title} ${details}</p>`;
}

export function conversation(pull: Pull): Html {
  const { author, body } = pull.description;
  const events = [
    ...pull.comments().map(({ id, login, body: text }) => ({ id, shown: comment(login, text) })),
    ...pull.reviews().map(({ id, login }) => ({ id, shown: html`<p>✔️ <b>${login}</b> approved these changes.</p>` })),
  ];
  const checks = Object.values(pull.checks()).toSorted((first, second) => second.name.localeCompare(first.name));
  return html`${comment(author, body ?? "")}
    ${events.toSorted((first, second) => first.id - second.id).map(({ shown }) => shown)}
    <section aria-label="Checks">
      ${checks.length > 0 ? checks.map(check) : html`<p>No check has reported yet.</p>`}
      ${pull.merged ? html`<p>This pull request is merged.</p>` : ""}
    </section>`;
}
