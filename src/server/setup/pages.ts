import { createHash } from "node:crypto";
import { html, raw } from "hono/html";
import { appGrants } from "../../config/manifest.ts";
import { prose, type Html } from "../console/markup.ts";
import type { Problem } from "../../domain/text/problem.ts";
import type { Answers, Choices } from "./choices.ts";

const STYLE = `
body { max-width: 34rem; margin: 8vh auto; padding: 1rem; font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
label, dt { display: block; margin-top: 1rem; font-weight: 600 }
dd, small { display: block; margin: 0; font-weight: 400 }
input { box-sizing: border-box; width: 100%; margin: 0.25rem 0; padding: 0.5rem; font: inherit; font-weight: 400 }
button, .button { display: inline-block; margin: 1rem 0; padding: 0.5rem 1rem; border: 0; border-radius: 6px;
  background: #1a7f37; color: #fff; font: inherit; text-decoration: none; cursor: pointer }
[role=alert] { padding: 0.25rem 0.75rem; border-left: 4px solid #d1242f }
`;

/** For the content security policy. */
export const STYLE_SOURCE = `'sha256-${createHash("sha256").update(STYLE).digest("base64")}'`;

function page(title: string, content: Html): Html {
  return html`<!doctype html>
    <html lang="en">
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <meta name="color-scheme" content="light dark" />
      <link rel="icon" href="data:," />
      <title>${title}</title>
      ${raw(`<style>${STYLE}</style>`)}
      <main>
        <h1>${title}</h1>
        ${content}
      </main>
    </html>`;
}

function alerts(problems: readonly Problem[]): Html[] {
  return problems.map(({ summary, remedy }) => html`<p role="alert">${prose(`${summary} ${remedy}`)}</p>`);
}

export function questionsPage(answers: Answers, urlIsSet: boolean, problems: readonly Problem[]): Html {
  return page(
    "Set up Planlock",
    html`<p>This registers a private GitHub App, and saves its settings on this machine.</p>
      ${alerts(problems)}
      <form method="post">
        <label for="url">Planlock's address</label>
        <input
          id="url"
          name="url"
          type="url"
          required
          value="${answers.url}"
          placeholder="https://planlock.example.com"
          ${urlIsSet ? "readonly" : ""}
        />
        <small>Where people will open the console.${urlIsSet ? prose(" It comes from `PLANLOCK_URL`.") : ""}</small>
        <label for="org">Organisation</label>
        <input id="org" name="org" value="${answers.org}" autocapitalize="off" spellcheck="false" />
        <small>
          The one that owns your repositories: a private App can be installed nowhere else. Leave it empty for your
          personal account.
        </small>
        <label for="webhookUrl">Address for webhooks (optional)</label>
        <input id="webhookUrl" name="webhookUrl" type="url" value="${answers.webhookUrl}" />
        <small>If GitHub reaches Planlock by another address, such as a tunnel's.</small>
        <button>Continue</button>
      </form>`,
  );
}

export function reviewPage({ url, organization, webhookUrl }: Choices, action: string, manifest: object): Html {
  const { permissions, events } = appGrants();
  const facts = {
    Owner: organization ?? "Your personal account",
    Console: url,
    Webhooks: webhookUrl,
    Permissions: Object.entries(permissions)
      .map(([name, level]) => `${name} (${level})`)
      .join(", "),
    Events: events.join(", "),
  };
  return page(
    "Register the App",
    html`<dl>
        ${Object.entries(facts).map(
          ([name, value]) =>
            html`<dt>${name}</dt>
              <dd>${value}</dd>`,
        )}
      </dl>
      <form method="post" action="${action}">
        <input type="hidden" name="manifest" value="${JSON.stringify(manifest)}" />
        <button>Register on ${new URL(action).host}</button>
      </form>
      <p>GitHub asks for a name that no other App has, and sends you back here.</p>`,
  );
}

export function finishedPage(steps: readonly string[], installUrl: string | undefined): Html {
  const [saved = "", ...next] = steps;
  return page(
    "The App is registered",
    html`<p>${prose(saved)}</p>
      ${installUrl && html`<a class="button" href="${installUrl}">Install it on your repositories</a>`}
      ${next.map((step) => html`<p>${prose(step)}</p>`)}`,
  );
}

export function problemPage(problems: readonly Problem[]): Html {
  return page("Set-up has not finished", html`${alerts(problems)}`);
}
