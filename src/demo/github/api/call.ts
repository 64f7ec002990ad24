import { z } from "zod";
import { covers, type Credentials, type Token } from "../credentials.ts";
import type { PullRecord, RepositoryRecord } from "../records.ts";
import type { Registrar } from "../registration.ts";
import type { Site } from "../site.ts";
import type { WebhookSender } from "../webhooks.ts";

export interface Services {
  readonly site: Site;
  readonly credentials: Credentials;
  readonly registrar: Registrar;
  readonly sender: WebhookSender;
  /** Requests that a correct client never sends: unknown routes, breached limits, missing permissions. */
  readonly violations: string[];
}

export interface Call extends Services {
  readonly url: URL;
  readonly params: Readonly<Record<string, string | undefined>>;
  readonly query: Readonly<Record<string, string | undefined>>;
  readonly body: unknown;
}

export type TokenCall = Call & { readonly token: Token };
export type InRepository = { readonly repository: RepositoryRecord };
export type RepositoryCall = TokenCall & InRepository;

export interface Reply {
  readonly status: number;
  readonly body?: unknown;
  readonly headers?: Record<string, string>;
  /** What the caller did wrong, when a correct client would never have sent this request. */
  readonly violation?: string;
  /** Webhooks that the request causes. The response does not wait for them. */
  readonly webhooksSent?: Promise<unknown>;
}

export function failure(status: number, message: string): Reply {
  return { status, body: { message, documentation_url: "https://docs.github.com/rest", status: String(status) } };
}

/** A failure that is the client's own fault. */
export function clientFault(status: number, message: string): Reply {
  return { ...failure(status, message), violation: message };
}

export function notFound(): Reply {
  return failure(404, "Not Found");
}

export function parsing<T, Answer>(schema: z.ZodType<T>, input: unknown, handle: (value: T) => Answer): Answer | Reply {
  const parsed = schema.safeParse(input);
  return parsed.success ? handle(parsed.data) : clientFault(422, `Validation Failed: ${z.prettifyError(parsed.error)}`);
}

/** A repository outside the token's scope looks like one that does not exist [D troubleshooting-the-rest-api]. */
export function inRepository<C extends TokenCall, Answer>(
  handle: (call: C & InRepository) => Answer,
): (call: C) => Answer | Reply {
  return (call) => {
    const repository = call.site.repository(call.params.owner ?? "", call.params.repo ?? "");
    if (!repository) return notFound();
    if (!covers(call.token, repository)) return { ...notFound(), violation: "the token is for other repositories" };
    return handle({ ...call, repository });
  };
}

export function inPull<C extends TokenCall, Answer>(
  handle: (call: C & InRepository, pull: PullRecord) => Answer,
): (call: C) => Answer | Reply {
  return inRepository((call: C & InRepository) => {
    const number = call.params.pull_number ?? call.params.issue_number;
    const pull = call.repository.pulls.find((each) => String(each.number) === number);
    return pull ? handle(call, pull) : notFound();
  });
}
