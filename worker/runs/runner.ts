import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { Logger } from "pino";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import { keyringOf } from "../../src/protocol/artifacts/run-keys.ts";
import { type ClaimReply, type Lease, MAX_HANDOVER_MS, type Ticket } from "../../src/protocol/runs/messages.ts";
import type { Outbox } from "../delivery/outbox.ts";
import { faultName } from "../faults.ts";
import { withLimits } from "../limits/limited-sandbox.ts";
import { RunLog } from "../run-log.ts";
import { Redactor } from "../secrets/redactor.ts";
import { MAX_DELAY_MS, pause, waitAtMost } from "../waiting.ts";
import { finish } from "./finish.ts";
import { type Cause, Interruption } from "./interruption.ts";
import { perform } from "./perform.ts";
import { type ClaimedRun, retryDelayMs, type StandingServices } from "./run.ts";

export const CLAIM_TRIES = 5;
/** A discovery's computing has a limit of its own, so only fetching can take this long. */
const DISCOVERY_TIMEOUT_MS = 30 * 60_000;
const REVOKE_WITHIN_MS = 2000;
/** A finished run frees its slot before its result is delivered, unless this many results are on their way already. */
const MAX_DELIVERING_ASIDE = 4;
/** A discovery that takes this long frees its slot and goes on beside other runs, up to `MAX_DISCOVERIES_ASIDE` of them. */
const SLOW_DISCOVERY_MS = 3000;
const MAX_DISCOVERIES_ASIDE = 2;

function claimedRun(
  { remote, modules, withheld }: Extract<ClaimReply, { kind: "granted" }>,
  lease: Lease,
  interruption: Interruption,
  keys: Keyring,
): ClaimedRun {
  const redactor = new Redactor();
  redactor.add(remote.token, ...(modules === null ? [] : [modules.token]));
  const log = new RunLog(redactor);
  const sealing = { keys, repositoryId: remote.id, redactor, withheld };
  const onNotice = (line: string): void => log.write(line);
  return { signal: interruption.signal, redactor, log, sealing, onNotice, lease, remote, modules, interruption };
}

/** Takes tickets from their claim to their result, and keeps the server told that each run is alive. */
export class Runner {
  readonly #services: StandingServices;
  readonly #outbox: Outbox;
  readonly #log: Logger;
  readonly #active = new Map<Interruption, Promise<void>>();
  readonly #discoveriesAside = new Set<Interruption>();
  #delivering = 0;

  constructor(services: StandingServices, outbox: Outbox, log: Logger) {
    this.#services = services;
    this.#outbox = outbox;
    this.#log = log;
  }

  /** Resolves when there is room for another run. This one's result may still be on its way. */
  run(ticket: Ticket): Promise<void> {
    const interruption = new Interruption();
    return new Promise((makeRoom) => {
      const running = this.#run({ ticket, lease: randomBytes(16).toString("hex"), protocol: 2 }, interruption, makeRoom)
        // A failed job would put its error's message in Redis.
        .catch((error: unknown) => {
          this.#log.error({ runId: ticket.runId, fault: faultName(error) }, "A run could not be settled.");
        })
        .finally(() => {
          this.#active.delete(interruption);
          this.#discoveriesAside.delete(interruption);
          makeRoom();
        });
      this.#active.set(interruption, running);
    });
  }

  interruptAll(cause: Cause): void {
    for (const interruption of this.#active.keys()) interruption.interrupt(cause);
  }

  async idle(): Promise<void> {
    await Promise.allSettled(this.#active.values());
  }

  async #run(asked: Lease, interruption: Interruption, makeRoom: () => void): Promise<void> {
    const claim = await this.#claim(asked, interruption.signal);
    const about = this.#services.server.about(asked.ticket);
    if (claim === undefined) this.#log.warn(about, "The run could not be claimed. The server will offer it again.");
    if (claim?.kind !== "granted") return;
    if (claim.database !== undefined) this.#services.host.network?.protectDatabase(claim.database);
    const { job, heartbeatMs, receipt } = claim;
    const lease = { ...asked, receipt };
    const stackId = job.kind === "discover" ? undefined : job.stack.id;
    const log = this.#log.child({ ...about, stackId });
    const [keys, artifacts] = [keyringOf(claim.storage.keys, "run"), this.#services.artifactsFor(claim.storage)];
    const run = claimedRun(claim, lease, interruption, keys);
    log.info({ job: job.kind, stack: stackId }, "Run claimed.");

    const finished = new AbortController();
    setMaxListeners(0, finished.signal);
    const isDiscovery = job.kind === "discover";
    const timeoutMs = isDiscovery ? DISCOVERY_TIMEOUT_MS : Math.min(job.stack.settings.timeoutMs, MAX_DELAY_MS);
    const timeout = setTimeout(() => interruption.interrupt(isDiscovery ? "fetching" : "timeout"), timeoutMs);
    const slow = isDiscovery ? setInterval(() => this.#putAside(interruption, makeRoom), SLOW_DISCOVERY_MS) : undefined;
    // On a timer, so that a request which hangs does not delay the next.
    const heartbeats = setInterval(() => void this.#beat(lease, interruption, finished.signal), heartbeatMs);
    const secrets = this.#services.secrets.forRun(run.log);
    const sandbox = withLimits(this.#services.sandbox, this.#services.host.operator.limits, (problem) => {
      run.log.write(problem.summary);
      interruption.stopAtLimit(problem);
    });
    try {
      const performed = await perform(job, run, { ...this.#services, keys, artifacts, sandbox, secrets }, log).finally(
        () =>
          // A Vault that does not answer must not keep an apply's result from being saved.
          waitAtMost(REVOKE_WITHIN_MS, secrets.release()),
      );
      clearInterval(slow);
      const aside = ++this.#delivering <= MAX_DELIVERING_ASIDE;
      const delivered = finish(performed, run, this.#outbox, log).finally(() => (this.#delivering -= 1));
      // The server answers a discovery's result once the plans that follow are queued, so that one of them gets its slot.
      if (isDiscovery) await waitAtMost(MAX_HANDOVER_MS, delivered);
      if (aside) makeRoom();
      await delivered;
    } finally {
      clearTimeout(timeout);
      clearInterval(slow);
      clearInterval(heartbeats);
      finished.abort();
    }
  }

  #putAside(discovery: Interruption, makeRoom: () => void): void {
    if (this.#discoveriesAside.size >= MAX_DISCOVERIES_ASIDE) return;
    this.#discoveriesAside.add(discovery);
    makeRoom();
  }

  async #claim(lease: Lease, signal: AbortSignal): Promise<ClaimReply | undefined> {
    for (let tries = 1; !signal.aborted; tries += 1) {
      const answer = await this.#services.server.claim(lease);
      if (answer.kind === "answered") return answer.reply;
      if (answer.kind === "refused" || tries === CLAIM_TRIES) break;
      await pause(retryDelayMs(this.#services.leaseMs), signal);
    }
    return undefined;
  }

  /** A heartbeat that gets no answer does not stop the run. Only the server's reply can. */
  async #beat(lease: Lease, interruption: Interruption, finished: AbortSignal): Promise<void> {
    const answer = await this.#services.server.heartbeat(lease, finished);
    if (answer.kind === "answered" && answer.reply.kind !== "wanted") interruption.interrupt(answer.reply.kind);
  }
}
