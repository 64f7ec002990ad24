import type { Probot } from "probot";
import { z } from "zod";
import type { ServerSettings } from "../../../config/environment/server-settings.ts";
import type { Admission } from "../../../config/operator/allowlist.ts";
import type { Repository } from "../../../domain/stacks/repository.ts";
import type { ModuleAccess, Remote } from "../../../protocol/runs/messages.ts";
import { AsyncCache } from "../../async-cache.ts";
import { Api, GitHubTime, type Authenticate, type Parameters, type Pauses } from "./api.ts";
import { Credential, UNPROVEN_TOKEN_MS } from "./credential.ts";
import { EtagCache } from "./etag-cache.ts";
import { unlessStatus } from "./failures.ts";
import { octokitClass } from "./probot.ts";
import { usageOf, type Usage } from "./usage.ts";

const MAX_TOKENS = 10_000;
/** Tokens last an hour. */
const TOKEN_REUSE_MS = 50 * 60 * 1000;

/** Short, so that a run gets a token with most of its hour left. */
const RUN_TOKEN_REUSE_MS = 5 * 60 * 1000;
/** Short, so that installing the App on a module's repository takes effect by the next `/plan`. */
const REFUSED_SCOPE_MS = 10_000;

/** Renaming an App renames its bot user. */
const LOGIN_REUSE_MS = 10 * 60 * 1000;

const Token = z.object({ token: z.string() });

/** One repository, as its installation sees it. Routes need no `owner` or `repo`. */
export interface RepositoryApi {
  api: Api;
  repository: Repository;
  appId: number;
  admission: Admission;
  /** The App's bot user, such as `planlock[bot]`. Remembered, so it costs a reconcile no request. */
  login: () => Promise<string>;
}

/** A run that is tried again may have failed for a token that was revoked. */
export interface RunAttempt {
  retried: boolean;
}

/** Mints its own installation tokens: Probot's ignore an Enterprise host, and stay cached after a 401. */
export class GitHubApp {
  readonly api: Api;
  readonly #settings: ServerSettings;
  readonly #pauses: Pauses;
  readonly #etags = new EtagCache();
  readonly #onUsage: (usage: Usage) => void;
  readonly #installations = new AsyncCache<Credential>({ max: MAX_TOKENS });
  /** Undefined for a scope that GitHub refused. */
  readonly #runTokens = new AsyncCache<string | undefined>({ max: MAX_TOKENS });
  readonly #login = new AsyncCache<string>({ max: 1, keepMs: LOGIN_REUSE_MS });

  constructor(probot: Probot, settings: ServerSettings, pauses: Pauses, onUsage: (usage: Usage) => void = () => {}) {
    this.api = new Api({ name: "app", authenticate: async () => new Credential(await probot.auth()), pauses });
    this.#settings = settings;
    this.#pauses = pauses;
    this.#onUsage = onUsage;
  }

  installation(id: number, repository: Parameters = {}): Api {
    const authenticate: Authenticate = (refused) => {
      const mint = async (): Promise<Credential> => {
        // What revokes this token, such as a suspension, revokes the runs' tokens too.
        if (refused !== undefined) this.#runTokens.forget(`${id} `);
        const Octokit = octokitClass(this.#settings, (...answer) => this.#onUsage(usageOf(id, ...answer)));
        const token = await this.#mint(id, {});
        return new Credential(new Octokit({ auth: { token } }), Date.now());
      };
      return this.#installations.get(String(id), mint, (known, ageMs) => known === refused || ageMs >= TOKEN_REUSE_MS);
    };
    return new Api({ name: String(id), authenticate, pauses: this.#pauses, repository, etags: this.#etags });
  }

  repository(repository: Repository, admission: Admission): RepositoryApi {
    const api = this.installation(repository.installationId, { owner: repository.owner, repo: repository.name });
    return { api, repository, appId: this.#settings.appId, admission, login: () => this.login() };
  }

  /** What a worker gets for one run. */
  async remote({ id, installationId, owner, name }: Repository, attempt: RunAttempt): Promise<Remote> {
    const token = await this.#runToken(installationId, { repository_ids: [id] }, attempt);
    if (token === undefined) throw new Error(`The App may not read the contents of ${owner}/${name}.`);
    return { id, owner, name, token, cloneUrl: `${this.#settings.gitUrl}/${owner}/${name}.git` };
  }

  /** Undefined when one of them does not exist, or the App is not installed on it. GitHub does not say which. */
  async moduleAccess(
    { installationId }: Repository,
    repositories: string[],
    attempt: RunAttempt,
  ): Promise<ModuleAccess | undefined> {
    const names = repositories.map((name) => name.slice(name.indexOf("/") + 1));
    const token = await this.#runToken(installationId, { repositories: names }, attempt);
    return token === undefined ? undefined : { gitUrl: this.#settings.gitUrl, repositories, token };
  }

  pullUrl({ owner, name }: Repository, pull: number): string {
    return `${this.#settings.gitUrl}/${owner}/${name}/pull/${pull}`;
  }

  /** What the App is called as the author of an issue or a comment. */
  login(): Promise<string> {
    return this.#login.get("login", async () => {
      const { slug } = await this.api.call("GET /app", {}, z.object({ slug: z.string() }));
      return `${slug}[bot]`;
    });
  }

  async createdAt(): Promise<number> {
    return (await this.api.call("GET /app", {}, z.object({ created_at: GitHubTime }))).created_at;
  }

  /** Runs of every kind share one token for each scope. A retried run gets a new one, unless the old one is very new. */
  #runToken(installationId: number, scope: Parameters, { retried }: RunAttempt): Promise<string | undefined> {
    const mint = (): Promise<string | undefined> =>
      unlessStatus([422], this.#mint(installationId, { ...scope, permissions: { contents: "read" } }));
    const reuseMs = retried ? UNPROVEN_TOKEN_MS : RUN_TOKEN_REUSE_MS;
    return this.#runTokens.get(
      `${installationId} ${JSON.stringify(scope)}`,
      mint,
      (token, ageMs) => ageMs >= (token === undefined ? REFUSED_SCOPE_MS : reuseMs),
    );
  }

  async #mint(installationId: number, scope: Parameters): Promise<string> {
    const route = "POST /app/installations/{installation_id}/access_tokens";
    const parameters = { installation_id: installationId, ...scope };
    return (await this.api.call(route, parameters, Token, { repeatable: true })).token;
  }
}
