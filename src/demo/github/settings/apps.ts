import { Hono, type Context } from "hono";
import { html } from "hono/html";
import { z } from "zod";
import { messageOf } from "../../../domain/text/text.ts";
import type { Access } from "../records.ts";
import { accessFrom, slugOf, type Registrar } from "../registration.ts";
import { OPERATOR, sameName, type AppSettings, type Site } from "../site.ts";
import { settingsPage, type Markup } from "./page.ts";

const MAX_NAME_LENGTH = 34;

const address = z.url({ protocol: /^https?$/ });
/** The opposite of GitHub's rule, which refuses these [D troubleshooting-webhooks]. */
const onLoopback = address.refine(
  (url) => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname),
  "This stand-in delivers webhooks to this machine only",
);

/** The keys of GitHub's guide to registering an App from a manifest, which has no schema in its OpenAPI description. */
const Manifest = z.strictObject({
  name: z.string().optional(),
  url: address,
  description: z.string().optional(),
  public: z.literal(false, "This stand-in registers private Apps only").optional(),
  hook_attributes: z.strictObject({ url: address.pipe(onLoopback), active: z.boolean().default(true) }),
  redirect_url: address,
  callback_urls: z.array(address).max(10).default([]),
  setup_url: address.optional(),
  setup_on_update: z.boolean().optional(),
  request_oauth_on_install: z.boolean().optional(),
  default_permissions: z.record(z.string(), z.string()).default({}),
  default_events: z.array(z.string()).default([]),
});

const Form = z.object({ manifest: z.string(), name: z.string().optional() });

function readManifest(json: string): { manifest: z.infer<typeof Manifest>; access: Access } | string {
  try {
    const manifest = Manifest.parse(JSON.parse(json));
    const access = accessFrom({ permissions: manifest.default_permissions, events: manifest.default_events });
    return { manifest, access };
  } catch (error) {
    return error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
  }
}

function grantList({ permissions }: Access): Markup {
  return html`<ul>
    ${Object.entries(permissions).map(([name, level]) => html`<li>${name}: ${level}</li>`)}
  </ul>`;
}

/**
 * GitHub's manifest flow [D registering-a-github-app-from-a-manifest], and the page on which an owner installs the App.
 */
export function appPages(site: Site, registrar: Registrar, settings: AppSettings): Hono {
  const register = async (context: Context): Promise<Response> => {
    const organization = context.req.param("org");
    if (organization !== undefined && !site.isOrganization(organization)) {
      const known = site.owners.map(({ owner }) => owner).filter((owner) => site.isOrganization(owner));
      return context.html(settingsPage("Not found", html`<p>The organizations here: ${known.join(", ")}.</p>`), 404);
    }
    const owner = organization === undefined ? OPERATOR : site.installationOn(organization).owner;
    const form = Form.safeParse(await context.req.parseBody()).data;
    const read = readManifest(form?.manifest ?? "");
    if (typeof read === "string")
      return context.html(settingsPage("Invalid GitHub App configuration", html`<p>${read}</p>`), 422);
    const { manifest, access } = read;

    const name = form?.name?.trim();
    if (name === undefined || slugOf(name) === "" || name.length > MAX_NAME_LENGTH) {
      const content = html`<p>This stands in for GitHub. The App asks for:</p>
        ${grantList(access)} ${site.registered && html`<p>It takes the place of ${site.registered.name}.</p>`}
        <form method="post">
          <input type="hidden" name="manifest" value="${form?.manifest}" />
          <label>
            GitHub App name, of 1 to ${MAX_NAME_LENGTH} characters
            <input type="text" name="name" value="${name ?? manifest.name}" />
          </label>
          <button>Create GitHub App for ${owner}</button>
        </form>`;
      return context.html(settingsPage("Create GitHub App", content), name === undefined ? 200 : 422);
    }

    const back = new URL(manifest.redirect_url);
    const wanted = { ...access, name, owner, homepage: manifest.url, createdAt: site.clock.now() };
    back.searchParams.set("code", await registrar.register(wanted));
    settings.webhookUrls = manifest.hook_attributes.active ? [manifest.hook_attributes.url] : [];
    settings.callbackUrls = manifest.callback_urls;
    const state = context.req.query("state");
    if (state !== undefined) back.searchParams.set("state", state);
    return context.redirect(back.href);
  };

  const install = (context: Context): Response | Promise<Response> => {
    const app = site.registered;
    if (!app || app.slug !== context.req.param("slug")) return context.text("Not Found", 404);
    const owned = site.repositories.filter(({ owner }) => sameName(owner, app.owner));
    const repositories =
      owned.length === 0
        ? html`<p>${app.owner} has no repository, and a private App can be installed only on its owner.</p>`
        : html`<ul>
            ${owned.map(({ owner, name }) => html`<li>${owner}/${name}</li>`)}
          </ul>`;
    if (context.req.method === "POST") {
      site.install(app.owner);
      return context.html(settingsPage(`${app.name} is installed on ${app.owner}`, repositories));
    }
    const content = html`<p>This stands in for GitHub. Install on all repositories of ${app.owner}:</p>
      ${repositories}
      <p>with these permissions:</p>
      ${grantList(app)}
      <form method="post"><button>Install</button></form>`;
    return context.html(settingsPage(`Install ${app.name}`, content));
  };

  return new Hono()
    .post("/settings/apps/new", register)
    .post("/organizations/:org/settings/apps/new", register)
    .on(["GET", "POST"], "/github-apps/:slug/installations/new", install);
}
