import { text as textOf } from "node:stream/consumers";
import type { Logger } from "pino";
import { z } from "zod";
import { tokenCommand, type WorkerToken } from "../../src/config/environment/worker-token.ts";
import { logFields, type LogFields } from "../../src/domain/runs/log-fields.ts";
import { parseJson } from "../../src/protocol/json.ts";
import { denial, Denial } from "../../src/protocol/runs/denials.ts";
import { EnginePinReply, type EnginePinRequest } from "../../src/protocol/runs/engine-pins.ts";
import { IdentityReply, type IdentityRequest } from "../../src/protocol/runs/identity.ts";
import {
  ClaimReply,
  HeartbeatReply,
  type Lease,
  ResultReply,
  type ResultRequest,
  RUNS_PATH,
  StartReply,
  type Ticket,
} from "../../src/protocol/runs/messages.ts";
import { faultName } from "../faults.ts";
import { send } from "../network/http.ts";

const REQUEST_TIMEOUT_MS = 30_000;

/**
 * Without an answer the server may or may not have acted. Asking again will not change a refusal, until an operator
 * acts.
 */
export type Answer<Reply> =
  | { kind: "answered"; reply: Reply }
  | { kind: "unanswered"; rejected?: true; status?: number }
  | { kind: "refused"; status: number };

/** For the status of an answer that was not the expected one: any but an outage's. */
export function isRefusal(status: number): boolean {
  return status < 500 && status !== 408 && status !== 429;
}

/** The worker's side of the run protocol. Each call is one request, and none throws. */
export class ServerClient {
  /** Called when a claim shows that the token is not accepted, which the next greeting would show only later. */
  onRejection: (() => void) | undefined;
  readonly #url: string;
  readonly #token: WorkerToken;
  readonly #log: Logger;
  readonly #inFlight = new Set<AbortController>();
  readonly #repositories = new Map<number, { owner: string; name: string }>();
  #lastFailure: string | undefined;
  /** Apart from outages, since a revoked token still gets answers about its apply. */
  #lastRejection: string | undefined;

  constructor(serverUrl: string, token: WorkerToken, log: Logger) {
    this.#url = `${serverUrl}${RUNS_PATH}`;
    this.#token = token;
    this.#log = log;
  }

  async greet(signal: AbortSignal): Promise<"accepted" | "rejected" | "unanswered"> {
    const answer = await this.#ask("hello", {}, z.object({}), signal);
    if (answer.kind !== "answered") return answer.kind === "unanswered" && answer.rejected ? "rejected" : "unanswered";
    if (this.#lastRejection !== undefined) this.#log.info("The server now accepts this worker's token.");
    this.#lastRejection = undefined;
    return "accepted";
  }

  async claim(lease: Lease): Promise<Answer<ClaimReply>> {
    const answer = await this.#ask("claim", lease, ClaimReply);
    if (answer.kind === "answered" && answer.reply.kind === "granted") {
      const { id, owner, name } = answer.reply.remote;
      this.#repositories.set(id, { owner, name });
    }
    if (answer.kind !== "unanswered" || !answer.rejected) return answer;
    this.onRejection?.();
    return { kind: "refused", status: answer.status ?? 401 };
  }

  /** For the log. A ticket has only its repository's id: the name is known once a claim has told it. */
  about({ subject, runId }: Ticket): LogFields & { runId: string } {
    return { ...logFields(this.#repositories.get(Number.parseInt(subject, 10)), subject), runId };
  }

  heartbeat(lease: Lease, signal: AbortSignal): Promise<Answer<HeartbeatReply>> {
    return this.#ask("heartbeat", lease, HeartbeatReply, signal);
  }

  pinEngine(request: EnginePinRequest, signal: AbortSignal): Promise<Answer<EnginePinReply>> {
    return this.#ask("engine-pin", request, EnginePinReply, signal);
  }

  start(lease: Lease, signal: AbortSignal): Promise<Answer<StartReply>> {
    return this.#ask("start", lease, StartReply, signal);
  }

  identity(request: IdentityRequest, signal: AbortSignal): Promise<Answer<IdentityReply>> {
    return this.#ask("identity", request, IdentityReply, signal);
  }

  /** Only the server's own answer counts as delivery. */
  async result(request: ResultRequest): Promise<Answer<ResultReply>> {
    const answer = await this.#ask("result", request, ResultReply);
    if (answer.kind !== "unanswered" || answer.status === undefined) return answer;
    return isRefusal(answer.status) ? { kind: "refused", status: answer.status } : answer;
  }

  /** Ends the requests that are under way, as unanswered. */
  close(): void {
    for (const request of this.#inFlight) request.abort();
  }

  async #ask<Reply>(
    step: string,
    body: Partial<Lease>,
    schema: z.ZodType<Reply>,
    signal?: AbortSignal,
  ): Promise<Answer<Reply>> {
    const request = new AbortController();
    const abort = (): void => request.abort();
    const timer = setTimeout(abort, REQUEST_TIMEOUT_MS);
    signal?.addEventListener("abort", abort);
    this.#inFlight.add(request);
    let status: number | undefined;
    try {
      const response = await send(new URL(`${this.#url}/${step}`), {
        headers: { authorization: `Bearer ${this.#token.text}` },
        json: body,
        signal: request.signal,
        direct: true,
      });
      const text = await textOf(response);
      status = response.statusCode ?? 500;
      if (status >= 300) return this.#declined(step, body, status, parseJson(Denial, text)?.denied);
      const reply = schema.parse(JSON.parse(text));
      if (this.#lastFailure !== undefined) this.#log.info("The server answers again.");
      this.#lastFailure = undefined;
      return { kind: "answered", reply };
    } catch (error) {
      if (signal?.aborted) return { kind: "unanswered" };
      const unreadable = error instanceof z.ZodError || error instanceof SyntaxError;
      const message = unreadable
        ? "The server's answer cannot be read. Check PLANLOCK_URL, and that server and worker are the same version."
        : "The server is unreachable. Check PLANLOCK_URL.";
      return this.#unanswered({ step, status, fault: faultName(error) }, message);
    } finally {
      clearTimeout(timer);
      this.#inFlight.delete(request);
      signal?.removeEventListener("abort", abort);
    }
  }

  #declined(step: string, { ticket }: Partial<Lease>, status: number, denied?: Denial["denied"]): Answer<never> {
    if (status === 400) {
      const message = "The server refused a request as malformed. Check that server and worker are the same version.";
      this.#log.error({ ...(ticket && this.about(ticket)), step }, message);
      return { kind: "refused", status };
    }
    if (denied === "not-yours") return { kind: "refused", status };
    if (status === 401 || status === 403) {
      const { id, pool } = this.#token;
      const why =
        denied === undefined
          ? "Upgrade the servers first, and check any proxy in front of them."
          : `${denial(denied).error} Make another with \`${tokenCommand(pool)}\`, set PLANLOCK_WORKER_TOKEN to it, and restart.`;
      if (why !== this.#lastRejection)
        this.#log.error(
          { step, status, tokenId: id },
          `The server rejected this worker's token, so it takes no runs. ${why}`,
        );
      this.#lastRejection = why;
      return { kind: "unanswered", rejected: true, status };
    }
    return this.#unanswered({ step, status }, "The server answered with an error.");
  }

  /** An outage is logged once, however many requests meet it. */
  #unanswered(facts: { step: string; status: number | undefined; fault?: string }, message: string): Answer<never> {
    if (message !== this.#lastFailure) this.#log.warn(facts, message);
    this.#lastFailure = message;
    return { kind: "unanswered", ...(facts.status !== undefined && { status: facts.status }) };
  }
}
