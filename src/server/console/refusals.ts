import type { Context } from "hono";
import { html } from "hono/html";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { repositoryPath, type Named } from "../comments/addresses.ts";
import { layout } from "./layout.ts";
import { prose } from "./markup.ts";
import { API_PATH } from "./route.ts";

export interface Refusal {
  status: ContentfulStatusCode;
  title: string;
  message: string;
  action?: { label: string; href: string };
}

export const OFF: Refusal = {
  status: 404,
  title: "The console is off",
  message:
    "To turn it on, set `GITHUB_CLIENT_ID`, `GITHUB_CLIENT_SECRET` and `PLANLOCK_URL` on every server, and list `PLANLOCK_URL/auth/callback` as a callback URL on the App's settings page.",
};

/** The same for what does not exist and what the viewer may not know of. */
export const NOT_FOUND: Refusal = {
  status: 404,
  title: "Not found",
  message:
    "There is nothing here that your GitHub account may see. If this was a link, what it named may have expired.",
  action: { label: "Your repositories", href: "/" },
};

/** The comment's links lead here, so it offers what the viewer may read. */
export function needsWrite(repository: Named): Refusal {
  return {
    status: 403,
    title: "This needs write access",
    message: "Diffs and logs hold values, so they are only for people who can write to the repository.",
    action: { label: "Its open pull requests", href: repositoryPath(repository) },
  };
}

export const UNAVAILABLE: Refusal = {
  status: 503,
  title: "This cannot be shown now",
  message: "GitHub or Planlock's storage did not answer. Try again in a moment. The server's log has the reason.",
};

export const WRONG_ORIGIN: Refusal = {
  status: 403,
  title: "You are still signed in",
  message: "That request came from another site. Sign out with the console's own button.",
};

/** GitHub sends nobody back with this reason [D apps/creating-github-apps/registering-a-github-app/making-a-github-app-public-or-private.md]. */
const MEMBERS_ONLY =
  "While the App is private, GitHub lets only members of the organisation that owns it sign in, and refuses outside collaborators. Ask an operator, for whom docs/guides/console.md has two ways to let you in. Comments and checks on the pull request need no sign-in.";

export function signInUnfinished(href: string): Refusal {
  const message = `GitHub did not send you back from your last sign-in. If it showed an error or "404", this is the likely reason. ${MEMBERS_ONLY}`;
  return { status: 401, title: "You are not signed in", message, action: { label: "Try again", href } };
}

export function signedOut(href: string): Refusal {
  const message = `Read the plans, diffs and logs of the repositories that your GitHub account has access to. ${MEMBERS_ONLY}`;
  return { status: 401, title: "Sign in", message, action: { label: "Sign in with GitHub", href } };
}

export function signInFailed(message: string, href: string): Refusal {
  return { status: 400, title: "You are not signed in", message, action: { label: "Try again", href } };
}

export function wantsJson({ req }: Context): boolean {
  return req.path.startsWith(API_PATH);
}

export async function refuse(context: Context, refusal: Refusal, login?: string): Promise<Response> {
  const { status, title, message, action } = refusal;
  if (wantsJson(context)) return context.json({ error: `${title}. ${message}` }, status);
  const body = html`<div class="card notice">
    <h1>${title}</h1>
    <p>${prose(message)}</p>
    ${action && html`<a class="button primary" href="${action.href}">${action.label}</a>`}
  </div>`;
  return context.html(layout({ title, body }, { path: "", login }), status);
}
