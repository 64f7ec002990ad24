import { html } from "hono/html";
import { repositoryPath, type Named } from "../comments/addresses.ts";
import type { Html } from "./markup.ts";

export interface View {
  title: string;
  /** It includes the page's `h1`. */
  body: Html;
  /** Names in browser/ and styles/, without the extension. */
  scripts?: readonly string[];
  styles?: readonly string[];
  /** The page is fetched again this often, and its `body` is brought up to date. */
  refreshSeconds?: number | undefined;
  /** A refresh leaves this part alone: its own script keeps it up to date. */
  afterBody?: Html;
}

interface Frame {
  path: string;
  login?: string | undefined;
  repository?: Named | undefined;
}

const TABS = { Holds: "holds", Inventory: "inventory", Audit: "audit" };

function tab(label: string, href: string, current: boolean): Html {
  return html`<a href="${href}" aria-current="${current ? "page" : "false"}">${label}</a>`;
}

function account(login: string, path: string): Html {
  return html`<nav aria-label="Console">
      ${tab("Repositories", "/", path === "/")} ${tab("Queue", "/queue", path === "/queue")}
    </nav>
    <form class="account" method="post" action="/auth/logout">
      <span class="login">${login}</span> <button>Sign out</button>
    </form>`;
}

function tabs(repository: Named, path: string): Html {
  const section = path.split("/")[4] ?? "pulls";
  return html`<div class="repository">
    <a class="name" href="${repositoryPath(repository)}">${repository.owner} / <b>${repository.name}</b></a>
    <nav aria-label="Repository">
      ${tab("Pull requests", repositoryPath(repository), section === "pulls")}
      ${Object.entries(TABS).map(([label, part]) => tab(label, repositoryPath(repository, part), section === part))}
    </nav>
  </div>`;
}

export function layout(view: View, { path, login, repository }: Frame): Html {
  const title = [view.title, repository && `${repository.owner}/${repository.name}`, "Planlock"].filter(Boolean);
  const styles = ["theme", "shell", ...(view.styles ?? [])];
  const scripts = ["shell", ...(view.scripts ?? [])];
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="color-scheme" content="light dark" />
        <title>${title.join(" · ")}</title>
        <link rel="icon" href="/assets/icon.svg" />
        ${styles.map((name) => html`<link rel="stylesheet" href="/assets/${name}.css" />`)}
        ${scripts.map((name) => html`<script type="module" src="/assets/${name}.js"></script>`)}
      </head>
      <body>
        <a class="skip" href="#main">Skip to the content</a>
        <header>
          <div class="bar">
            <a class="brand" href="/"><img src="/assets/icon.svg" alt="" width="24" height="24" />Planlock</a>
            ${login !== undefined && account(login, path)}
          </div>
          ${repository && tabs(repository, path)}
        </header>
        <main id="main" tabindex="-1">
          <div id="stale" class="callout bad" role="alert" hidden>
            This page could not be refreshed, so it may be out of date. Reload it.
          </div>
          <div id="view" data-refresh="${view.refreshSeconds ?? 0}">${view.body}</div>
          ${view.afterBody}
        </main>
      </body>
    </html>`;
}
