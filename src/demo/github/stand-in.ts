import { mkdir, mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { Hono } from "hono";
import type { Services } from "./api/call.ts";
import { apiRouter, dispatch, respond } from "./api/gateway.ts";
import { Credentials } from "./credentials.ts";
import { Actions } from "./driving/actions.ts";
import { Pull } from "./driving/pull.ts";
import { createRecord, Repository, type RepositoryOptions } from "./driving/repository.ts";
import { gitRouter, serveFetch } from "./git-http.ts";
import { GitStore } from "./git-store.ts";
import { serveOnLoopback } from "./loopback.ts";
import { oauthRouter } from "./oauth.ts";
import type { RepositoryRecord } from "./records.ts";
import { accessFrom, Registrar, type WantedAccess } from "./registration.ts";
import { ROUTES } from "./routes.ts";
import { appPages } from "./settings/apps.ts";
import { branchPages } from "./settings/branches.ts";
import { OPERATOR, Site, type AppSettings } from "./site.ts";
import { WebhookSender } from "./webhooks.ts";

// Nothing here was compared with the real GitHub. A mark beside each behaviour says where it comes from:
//   [API x]       operation or schema x in @octokit/openapi      [WH x]   a schema in @octokit/openapi-webhooks
//   [GQL]         @octokit/graphql-schema                        [D x]    the page x.md in github/docs
//   [R repo#n]    only reported, in that issue or pull request: seen by a user, and not promised by GitHub
//   [unverified]  no source was found
//
// This is as much of GitHub as `planlock demo` reaches. The tests' stand-in, in test/support/github, starts from
// `startSite` too, and adds the other routes, rate limits, lag and faults.

const DAY = 86_400_000;

export interface StandInOptions {
  /** Where the repositories are kept. The caller removes it. */
  readonly directory: string;
  /**
   * As `default_permissions` and `default_events` in app.yml, for an App that is there from the start and installed on
   * every owner. Without `permissions` there is no App until someone registers one from a manifest, and installs it.
   */
  readonly permissions?: WantedAccess["permissions"] | undefined;
  readonly events?: WantedAccess["events"];
}

export interface SiteHandle {
  readonly url: string;
  /** Of the App that is there from the start. Without one, all but the `GHE_` variables are empty. */
  readonly environment: Readonly<
    Record<"APP_ID" | "PRIVATE_KEY" | "WEBHOOK_SECRET" | "GHE_HOST" | "GHE_PROTOCOL", string>
  >;
  /** With these and `PLANLOCK_URL` a server's console is on. Its callback must be among `callbackUrls`. */
  readonly oauthEnvironment: Readonly<Record<"GITHUB_CLIENT_ID" | "GITHUB_CLIENT_SECRET", string>>;
  readonly violations: Services["violations"];
  /** Serves more pages at its address. What they do not find, it answers itself. */
  mount(pages: Hono): void;
  stop(): Promise<void>;
}

export interface StandIn extends SiteHandle, AppSettings {
  createRepository(options: RepositoryOptions): Promise<Repository>;
}

export interface RunningSite<Sender> {
  readonly handle: SiteHandle;
  readonly services: Services & { readonly sender: Sender };
  /** The caller adds git and the API to it. */
  readonly router: Hono;
  readonly addRepository: (Store: typeof GitStore, options: RepositoryOptions) => Promise<RepositoryRecord>;
}

/** Serves the App's registration, the settings pages and sign-in on loopback. */
export async function startSite<Sender extends WebhookSender>(
  { directory, permissions, events = [] }: StandInOptions,
  settings: AppSettings,
  createSender: (site: Site) => Sender,
): Promise<RunningSite<Sender>> {
  const access = permissions && accessFrom({ permissions, events });
  await mkdir(directory, { recursive: true });
  const router = new Hono();
  const server = await serveOnLoopback(router);
  const site = new Site(server.url);
  const credentials = new Credentials();
  const registrar = new Registrar(site, credentials);
  const first = { name: "Planlock", owner: OPERATOR, homepage: site.url, createdAt: site.clock.now() - DAY };
  const pem = access && registrar.claim(await registrar.register({ ...access, ...first }));
  const sender = createSender(site);
  const violations: string[] = [];

  let mounted: Hono | undefined;
  router.use(async (context, next) => {
    const response = await mounted?.fetch(context.req.raw);
    return response === undefined || response.status === 404 ? next() : response;
  });
  router.route("/", oauthRouter(site, credentials.authorizations, settings));
  router.route("/", appPages(site, registrar, settings)).route("/", branchPages(site));
  router.onError((error, context) => {
    violations.push(`${context.req.method} ${context.req.path}: the stand-in failed: ${error.stack}`);
    return context.json({ message: "Server Error" }, 500);
  });

  const handle: SiteHandle = {
    url: server.url,
    environment: {
      APP_ID: String(site.registered?.id ?? ""),
      PRIVATE_KEY: pem ?? "",
      WEBHOOK_SECRET: site.registered?.webhookSecret ?? "",
      GHE_HOST: new URL(server.url).host,
      GHE_PROTOCOL: "http",
    },
    oauthEnvironment: {
      GITHUB_CLIENT_ID: credentials.authorizations.client?.id ?? "",
      GITHUB_CLIENT_SECRET: credentials.authorizations.client?.secret ?? "",
    },
    violations,
    mount: (pages) => void (mounted = pages),
    async stop() {
      await Promise.all([server.stop(), sender.stop()]);
    },
  };
  return {
    handle,
    services: { site, credentials, registrar, sender, violations },
    router,
    async addRepository(Store, wanted) {
      const record = await createRecord(site, new Store(await mkdtemp(join(directory, "repository-"))), wanted);
      if (access && !record.installation.accepted) site.install(record.owner);
      return record;
    },
  };
}

/** A GitHub Enterprise Server on loopback, with one App at most. */
export async function startStandIn(options: StandInOptions): Promise<StandIn> {
  const settings: AppSettings = { webhookUrls: [], callbackUrls: [] };
  const { handle, services, router, addRepository } = await startSite(
    options,
    settings,
    (site) => new WebhookSender(site, settings),
  );
  const git = gitRouter((context) => serveFetch(services, context));
  const api = apiRouter(ROUTES, async (request, route) =>
    respond(services, request, await dispatch(route, { ...services, ...request })),
  );
  router.route("/", git).route("/", api);
  // One object, so that a setting changed by the caller is the one that the server reads.
  return Object.assign(settings, handle, {
    async createRepository(wanted: RepositoryOptions) {
      const actions = new Actions(services.site, services.sender);
      return new Repository(await addRepository(GitStore, wanted), actions, (pull) => new Pull(pull, actions));
    },
  });
}
