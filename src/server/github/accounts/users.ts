import { randomUUID } from "node:crypto";
import type { ProbotOctokit } from "probot";
import { z } from "zod";
import type { ConsoleSettings, ServerSettings } from "../../../config/environment/server-settings.ts";
import { Api, type Pauses, type Authenticate } from "../client/api.ts";
import { Credential } from "../client/credential.ts";
import { unlessStatus } from "../client/failures.ts";
import { octokitClass } from "../client/probot.ts";

const Grant = z.union([
  z.object({ access_token: z.string(), expires_in: z.int().positive().optional() }),
  z.object({ error: z.string() }),
]);

const VisibleRepository = z
  .object({
    id: z.int(),
    name: z.string(),
    owner: z.object({ login: z.string() }),
    permissions: z.object({ push: z.boolean() }).optional(),
  })
  .transform(({ id, name, owner, permissions }) => ({
    id,
    name,
    owner: owner.login,
    canWrite: permissions?.push === true,
  }));

/** A repository as one person sees it. */
export type VisibleRepository = z.infer<typeof VisibleRepository>;

/** The person's token has expired, or they have revoked it. */
export class TokenRefused extends Error {
  constructor() {
    super("GitHub no longer accepts this sign-in.");
  }
}

/** GitHub as the people who sign in to the console. Their requests count against their own limits, not the App's. */
export class GitHubUsers {
  readonly #settings: ServerSettings;
  readonly #client: ConsoleSettings;
  readonly #pauses: Pauses;
  readonly #Octokit: typeof ProbotOctokit;

  constructor(settings: ServerSettings, client: ConsoleSettings, pauses: Pauses) {
    this.#settings = settings;
    this.#client = client;
    this.#pauses = pauses;
    this.#Octokit = octokitClass(settings);
  }

  authorizeUrl(callback: string, state: string, challenge: string): string {
    const query = new URLSearchParams({
      client_id: this.#client.clientId,
      redirect_uri: callback,
      state,
      code_challenge: challenge,
      code_challenge_method: "S256",
    });
    return `${this.#settings.gitUrl}/login/oauth/authorize?${query.toString()}`;
  }

  /** GitHub answers 200 to a refusal too. */
  async exchange(callback: string, code: string, verifier: string): Promise<z.infer<typeof Grant>> {
    const response = await fetch(`${this.#settings.gitUrl}/login/oauth/access_token`, {
      method: "POST",
      headers: { accept: "application/json" },
      body: new URLSearchParams({
        client_id: this.#client.clientId,
        client_secret: this.#client.clientSecret,
        redirect_uri: callback,
        code,
        code_verifier: verifier,
      }),
      redirect: "error",
      signal: AbortSignal.timeout(this.#settings.githubTimeoutMs),
    });
    const grant = Grant.safeParse(await response.json().catch(() => undefined));
    if (!grant.success) throw new Error(`GitHub answered ${response.status} to a sign-in, without a token.`);
    return grant.data;
  }

  /** For a token that GitHub has just given. Until its owner is known, it pauses under a name of its own. */
  async login(token: string): Promise<string> {
    const api = this.#api({ login: randomUUID(), token }, Date.now());
    return (await api.call("GET /user", {}, z.object({ login: z.string() }))).login;
  }

  /** Undefined when it does not exist, or is closed to them. A 403 is single sign-on or an IP allow list. */
  repository(user: User, owner: string, repo: string): Promise<VisibleRepository | undefined> {
    const request = this.#api(user).call("GET /repos/{owner}/{repo}", { owner, repo }, VisibleRepository);
    return unlessStatus([403, 404], request);
  }

  /** Those with the App installed that they were given access to. Being public is not enough to be listed. */
  async repositories(user: User): Promise<VisibleRepository[]> {
    const api = this.#api(user);
    const Installations = z
      .object({ installations: z.array(z.object({ id: z.int(), suspended_at: z.string().nullish() })) })
      .transform((page) => page.installations.filter(({ suspended_at }) => !suspended_at));
    const Page = z.object({ repositories: z.array(VisibleRepository) }).transform((page) => page.repositories);
    const found: VisibleRepository[] = [];
    for (const { id } of await api.list("GET /user/installations", {}, Installations)) {
      const route = "GET /user/installations/{installation_id}/repositories";
      found.push(...(await api.list(route, { installation_id: id }, Page)));
    }
    return found;
  }

  #api({ login, token }: User, mintedAt?: number): Api {
    const credential = new Credential(new this.#Octokit({ auth: { token } }), mintedAt);
    const authenticate: Authenticate = async (refused) => (refused ? Promise.reject(new TokenRefused()) : credential);
    return new Api({ name: `user:${login}`, authenticate, pauses: this.#pauses });
  }
}

interface User {
  login: string;
  token: string;
}
