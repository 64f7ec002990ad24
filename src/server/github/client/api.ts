import { setTimeout as sleep } from "node:timers/promises";
import pRetry, { type Options as RetryOptions } from "p-retry";
import { z } from "zod";
import { messageOf } from "../../../domain/text/text.ts";
import type { Credential, Octokit } from "./credential.ts";
import { PAGE_SIZE, type EtagCache, type Reply } from "./etag-cache.ts";
import { GitHubPaused, isTransient, requestedWait, statusOf, UnreadableReply } from "./failures.ts";

export type Parameters = Record<string, unknown>;

/** Where the waits that GitHub asks for are shared between servers. */
export interface Pauses {
  /** With `growing`, a pause that closely follows another lasts twice as long as that one did. */
  pause(account: string, durationMs: number, growing: boolean): Promise<void>;
  pauseLeft(account: string): Promise<number>;
}

/** `refused` is given after a 401, when a token that is not new has expired early or was revoked. */
export type Authenticate = (refused?: Credential) => Promise<Credential>;

interface Account {
  name: string;
  authenticate: Authenticate;
  pauses: Pauses;
  /** The `owner` and `repo` for the routes that name them. */
  repository?: Parameters;
  etags?: EtagCache;
}

interface Page<T> {
  value: T;
  link?: string | undefined;
}

const HEADERS = { "x-github-api-version": "2022-11-28" };

/** Waits of 100, 300 and 900 ms. A read that has taken 5 s is not sent again, so one that hangs costs one timeout. */
const READ_RETRIES: RetryOptions = {
  retries: 3,
  minTimeout: 100,
  factor: 3,
  maxRetryTime: 5000,
  shouldRetry: ({ error }) => isTransient(error),
};
/** How long a request waits for GitHub to accept a token that it has just issued. */
const NEW_TOKEN_WAIT_MS = 12_000;
const MAX_TOKEN_DELAY_MS = 1000;

export const GitHubTime = z.iso.datetime({ offset: true }).transform((time) => Date.parse(time));
export const Login = z.string().transform((login) => login.toLowerCase());

/**
 * Requests as one account: the App or one installation. A read that fails is sent again. A write is sent again only
 * when its token was refused, because after any other failure it may have landed. The whole reconcile is repeated
 * instead, and it looks before it writes.
 */
export class Api {
  readonly #account: Account;

  constructor(account: Account) {
    this.#account = account;
  }

  /** `repeatable` is for a write that does no harm when it lands twice. */
  async call<T>(route: string, parameters: Parameters, schema: z.ZodType<T>, { repeatable = false } = {}): Promise<T> {
    return (await this.#request(route, parameters, schema, repeatable)).value;
  }

  /** Not Octokit's paginator, which takes a 409 for the end of the list, so a part would pass for the whole. */
  async *pages<T>(route: string, parameters: Parameters, schema: z.ZodType<T[]>): AsyncGenerator<T> {
    let page = await this.#request(route, { ...parameters, per_page: PAGE_SIZE }, schema);
    for (;;) {
      yield* page.value;
      const next = /<([^<>]+)>;\s*rel="next"/.exec(page.link ?? "")?.[1];
      if (next === undefined) return;
      page = await this.#request(`GET ${next}`, {}, schema);
    }
  }

  async list<T>(route: string, parameters: Parameters, schema: z.ZodType<T[]>): Promise<T[]> {
    const items: T[] = [];
    for await (const item of this.pages(route, parameters, schema)) items.push(item);
    return items;
  }

  /** Octokit throws for an answer with `errors`, so partial data never counts. */
  query<T>(query: string, variables: Parameters, schema: z.ZodType<T>): Promise<T> {
    const ask = async (): Promise<T> =>
      parse("a GraphQL query", await this.#send((octokit) => octokit.graphql(query, variables)), schema);
    return /^\s*mutation\b/.test(query) ? ask() : pRetry(ask, READ_RETRIES);
  }

  #request<T>(route: string, given: Parameters, schema: z.ZodType<T>, repeatable = false): Promise<Page<T>> {
    const parameters = route.includes("{owner}") ? { ...this.#account.repository, ...given } : given;
    const isRead = route.startsWith("GET ");
    const etags = isRead ? this.#account.etags : undefined;
    const key = isRead ? JSON.stringify([this.#account.name, route, parameters]) : "";
    const ask = async (): Promise<Page<T>> => {
      const known = etags?.get(key);
      const headers = known === undefined ? HEADERS : { ...HEADERS, "if-none-match": known.etag };
      let reply: Reply;
      try {
        reply = await this.#send((octokit) => octokit.request(route, { ...parameters, headers }));
      } catch (error) {
        if (known === undefined || statusOf(error) !== 304) throw error;
        return { value: parse(route, JSON.parse(known.json), schema) };
      }
      const value = parse(route, reply.data, schema);
      etags?.remember(key, reply);
      return { value, link: reply.headers.link };
    };
    return isRead || repeatable ? pRetry(ask, READ_RETRIES) : ask();
  }

  async #send<T>(send: (octokit: Octokit) => Promise<T>): Promise<T> {
    const { name, authenticate, pauses } = this.#account;
    const deadline = Date.now() + NEW_TOKEN_WAIT_MS;
    let refused: Credential | undefined;
    for (let delayMs = 125; ; delayMs = Math.min(delayMs * 2, MAX_TOKEN_DELAY_MS)) {
      const left = await pauses.pauseLeft(name);
      if (left > 0) throw new GitHubPaused(left);
      const credential = await authenticate(refused).catch((cause: unknown) => {
        // The request for a token had its own attempts, which this one's must not multiply.
        throw isTransient(cause) ? new Error(`GitHub gave no token: ${messageOf(cause)}`, { cause }) : cause;
      });
      const early = credential.earlyRefusals(Date.now());
      try {
        const answer = await send(credential.octokit);
        credential.accepted();
        return answer;
      } catch (error) {
        await this.#pauseIfAsked(error);
        const status = statusOf(error) ?? 0;
        if (status === 304) credential.accepted();
        if (early.includes(status)) {
          if (Date.now() >= deadline) throw new Error("GitHub does not accept a new token yet.", { cause: error });
          await sleep(delayMs);
        } else if (status !== 401) {
          throw error;
        } else if (refused === undefined) {
          refused = credential;
        } else {
          const remedy = "Check `APP_ID`, the private key, `GHE_HOST` and this machine's clock.";
          throw new Error(`GitHub refuses the App's credentials. ${remedy}`, { cause: error });
        }
      }
    }
  }

  async #pauseIfAsked(error: unknown): Promise<void> {
    const wait = requestedWait(error, Date.now());
    if (wait === undefined) return;
    const { name, pauses } = this.#account;
    await pauses.pause(name, wait.ms, wait.growing);
    throw new GitHubPaused(Math.max(wait.ms, await pauses.pauseLeft(name)));
  }
}

function parse<T>(request: string, data: unknown, schema: z.ZodType<T>): T {
  const parsed = schema.safeParse(data);
  if (!parsed.success) throw new UnreadableReply(request, parsed.error);
  return parsed.data;
}
