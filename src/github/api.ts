import type { ProbotOctokit } from "probot";
import { z } from "zod";
import { GitHubPaused, requestedWait, statusOf } from "./failures.ts";
import type { Reply, Revalidation } from "./revalidation.ts";

type Octokit = InstanceType<typeof ProbotOctokit>;
export type Parameters = Record<string, unknown>;

/** Where the waits that GitHub asks for are shared between servers. */
export interface Pauses {
  pause(account: string, durationMs: number): Promise<void>;
  pauseLeft(account: string): Promise<number>;
}

/** `fresh` is set after a 401, when a remembered token has expired early or was revoked. */
export type Authenticate = (fresh: boolean) => Promise<Octokit>;

const HEADERS = { "x-github-api-version": "2022-11-28" };

export const GitHubTime = z.iso.datetime({ offset: true }).transform((time) => Date.parse(time));
export const Login = z.string().transform((login) => login.toLowerCase());

/**
 * Requests as one account: the App or one installation. Nothing is retried here but a 401, because a write that
 * failed may have landed. The whole pass is repeated instead, and it looks before it writes.
 */
export class Api {
  readonly #account: string;
  readonly #authenticate: Authenticate;
  readonly #pauses: Pauses;
  readonly #defaults: Parameters;
  readonly #answers: Revalidation | undefined;

  constructor(
    account: string,
    authenticate: Authenticate,
    pauses: Pauses,
    defaults: Parameters = {},
    answers?: Revalidation,
  ) {
    this.#answers = answers;
    this.#account = account;
    this.#authenticate = authenticate;
    this.#pauses = pauses;
    this.#defaults = defaults;
  }

  async call<T>(route: string, parameters: Parameters, schema: z.ZodType<T>): Promise<T> {
    return schema.parse((await this.#request(route, { ...this.#defaults, ...parameters })).data);
  }

  async *pages<T>(route: string, parameters: Parameters, schema: z.ZodType<T[]>): AsyncGenerator<T> {
    let response = await this.#request(route, { ...this.#defaults, ...parameters, per_page: 100 });
    for (;;) {
      yield* schema.parse(response.data);
      const next = /<([^<>]+)>;\s*rel="next"/.exec(response.headers.link ?? "")?.[1];
      if (next === undefined) return;
      response = await this.#request(`GET ${next}`, {});
    }
  }

  async list<T>(route: string, parameters: Parameters, schema: z.ZodType<T[]>): Promise<T[]> {
    const items: T[] = [];
    for await (const item of this.pages(route, parameters, schema)) items.push(item);
    return items;
  }

  async query<T>(query: string, variables: Parameters, schema: z.ZodType<T>): Promise<T> {
    return schema.parse(await this.#send((octokit) => octokit.graphql(query, variables)));
  }

  async #request(route: string, parameters: Parameters): Promise<Reply> {
    const key = JSON.stringify([this.#account, route, parameters]);
    const answers = route.startsWith("GET ") ? this.#answers : undefined;
    const known = answers?.recall(key);
    const headers = known === undefined ? HEADERS : { ...HEADERS, "if-none-match": known.etag };
    try {
      const reply = await this.#send((octokit) => octokit.request(route, { ...parameters, headers }));
      answers?.remember(key, reply);
      return reply;
    } catch (error) {
      if (known === undefined || statusOf(error) !== 304) throw error;
      return { data: JSON.parse(known.json), headers: {} };
    }
  }

  async #send<T>(send: (octokit: Octokit) => Promise<T>, fresh = false): Promise<T> {
    const left = await this.#pauses.pauseLeft(this.#account);
    if (left > 0) throw new GitHubPaused(left);
    const octokit = await this.#authenticate(fresh);
    try {
      return await send(octokit);
    } catch (error) {
      if (statusOf(error) === 401 && !fresh) return this.#send(send, true);
      if (statusOf(error) === 401) {
        const remedy = "Check `APP_ID`, the private key, `GHE_HOST` and this machine's clock.";
        throw new Error(`GitHub refuses the App's credentials. ${remedy}`, { cause: error });
      }
      const wait = requestedWait(error, Date.now());
      if (wait === undefined) throw error;
      await this.#pauses.pause(this.#account, wait);
      throw new GitHubPaused(wait);
    }
  }
}
