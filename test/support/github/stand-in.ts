import type { RepositoryOptions } from "../../../src/demo/github/driving/repository.ts";
import { accessFrom, type WantedAccess } from "../../../src/demo/github/registration.ts";
import type { AppSettings } from "../../../src/demo/github/site.ts";
import { startSite, type SiteHandle, type StandInOptions as DemoOptions } from "../../../src/demo/github/stand-in.ts";
import type { Webhook } from "../../../src/demo/github/webhooks.ts";
import { fullApiRouter, type Exchange } from "./api/gateway.ts";
import { freezeClock } from "./clock.ts";
import { ReplicatedActions } from "./driving/actions.ts";
import { FullRepository } from "./driving/repository.ts";
import type { CheckRun } from "./driving/views.ts";
import { fullGitRouter } from "./git-http.ts";
import { FullGitStore } from "./git-store.ts";
import { lfsRouter } from "./lfs.ts";
import { Misbehaviour, NO_MISBEHAVIOUR, type MisbehaviourControls, type Mishap } from "./misbehaviour.ts";
import { mintPersonalToken } from "./personal-tokens.ts";
import { RateLimiter, type RateLimits } from "./rate-limits.ts";
import { releaseRouter, type Releases } from "./releases.ts";
import { Replicas } from "./replicas.ts";
import type { FullServices } from "./services.ts";
import { UnreliableSender } from "./webhooks.ts";

export { GIT_PERMISSION } from "../../../src/demo/github/permissions.ts";
export type { Webhook } from "../../../src/demo/github/webhooks.ts";
export type { Exchange } from "./api/gateway.ts";
export { EVENTS } from "./events.ts";
export { NO_MISBEHAVIOUR } from "./misbehaviour.ts";
export { ROUTES } from "./routes.ts";

// This folder extends the demo's stand-in, whose stand-in.ts explains the marks such as [API x]. It is built into
// dist/test, which is not published, so that scripts run by plain Node can use it too.

export interface StandInOptions extends DemoOptions {
  /** GitHub's own by default. */
  readonly rateLimits?: RateLimits | false;
}

interface Controls extends AppSettings, MisbehaviourControls {
  /** Called inside every write to a check run, so that no passing state goes unseen. */
  onCheck: ((repository: FullRepository, run: CheckRun) => void) | undefined;
}

export interface StandIn extends SiteHandle, Controls, Releases {
  /** Every REST and GraphQL exchange; git requests are not among them. */
  readonly traffic: Exchange[];
  /** Every webhook that the App subscribes to, once each, whatever became of it. */
  readonly webhooks: Webhook[];
  /** All that it did wrong on purpose, oldest first: lagging reads, faults, tokens refused, deliveries upset. */
  readonly mishaps: Mishap[];
  /** Misbehaves in every way, mildly, as the seed decides. With `false`, as at the start, only the controls count. */
  misbehave(seed: string | false): void;
  createRepository(options: RepositoryOptions): Promise<FullRepository>;
  /** As on the App's settings page. Each installation keeps what it has accepted. */
  changeApp(access: WantedAccess): void;
  /** Installs the App, or accepts what it has asked for since. */
  install(owner: string): void;
  suspend(owner: string): void;
  /** `team` is `org/slug`. Those `invited` have not accepted yet. */
  setTeam(team: string, members: readonly string[], invited?: readonly string[]): void;
  /** A person's own token for one repository, good for git and the API as far as their role goes. */
  userToken(login: string, repository: FullRepository): string;
  releaseWebhooks(options?: { reverse?: boolean }): Promise<void>;
  /** Waits for the webhooks that nobody else waits for: those that API calls caused, late ones and repeats. */
  webhooksAnswered(): Promise<void>;
  /** Only lists them as archived: they can still be written. */
  archiveRepositories(): void;
  expireTokens(): void;
  /** As when the person revokes the App in their settings. */
  revokeAuthorization(login: string): void;
  freezeClock(frozen: boolean): void;
}

/** As much of GitHub as Planlock uses, traps included. */
export async function startStandIn({ rateLimits = {}, ...options }: StandInOptions): Promise<StandIn> {
  const controls: Controls = { webhookUrls: [], callbackUrls: [], ...NO_MISBEHAVIOUR, onCheck: undefined };
  const misbehaviour = new Misbehaviour(controls);
  const running = await startSite(options, controls, (site) => new UnreliableSender(site, controls, misbehaviour));
  const { site, credentials, sender } = running.services;
  const replicas = new Replicas(site, misbehaviour);
  const repositories = new Map<number, FullRepository>();
  const services: FullServices = {
    ...running.services,
    misbehaviour,
    replicas,
    limiter: rateLimits === false ? undefined : new RateLimiter(rateLimits),
    teams: new Map(),
    driver({ id }) {
      const repository = repositories.get(id);
      if (!repository) throw new Error("The repository is still being created.");
      return repository;
    },
    checkWritten({ id }, run) {
      const repository = repositories.get(id);
      if (repository) controls.onCheck?.(repository, { ...run });
    },
  };
  const traffic: Exchange[] = [];
  const releases: Releases = { releases: [], releaseRequests: [] };
  const routers = [
    releaseRouter(releases, controls),
    fullGitRouter(services),
    lfsRouter(services),
    fullApiRouter(services, traffic),
  ];
  for (const router of routers) running.router.route("/", router);

  const standIn: Omit<StandIn, keyof Controls> = {
    ...running.handle,
    ...releases,
    traffic,
    webhooks: sender.webhooks,
    mishaps: misbehaviour.mishaps,
    misbehave: (seed) => misbehaviour.seed(seed),
    async createRepository(wanted) {
      const record = await running.addRepository(FullGitStore, wanted);
      const repository = new FullRepository(record, new ReplicatedActions(site, sender, replicas, record));
      repositories.set(repository.id, repository);
      return repository;
    },
    changeApp(wanted) {
      site.registered = { ...site.app, ...accessFrom(wanted) };
    },
    install: (owner) => site.install(owner),
    suspend(owner) {
      site.installationOn(owner).suspendedAt = site.clock.now();
    },
    setTeam(team, members, invited = []) {
      const states = new Map<string, "active" | "pending">();
      for (const login of invited) states.set(login.toLowerCase(), "pending");
      for (const login of members) states.set(login.toLowerCase(), "active");
      services.teams.set(team.toLowerCase(), states);
    },
    userToken(user, { owner, name }) {
      const record = site.repository(owner, name);
      if (!record) throw new Error(`There is no repository ${owner}/${name}.`);
      return mintPersonalToken(credentials, user, record);
    },
    releaseWebhooks: ({ reverse = false } = {}) => sender.release(reverse),
    webhooksAnswered: () => sender.answered(),
    archiveRepositories() {
      for (const repository of site.repositories) repository.archived = true;
    },
    expireTokens: () => credentials.tokens.clear(),
    revokeAuthorization(login) {
      const { tokens } = credentials.authorizations;
      for (const [secret, grant] of tokens) if (grant.login === login) tokens.delete(secret);
    },
    freezeClock: (frozen) => freezeClock(site.clock, frozen),
  };
  // One object, so that a control set by the caller is the one that the server reads.
  return Object.assign(controls, standIn);
}
