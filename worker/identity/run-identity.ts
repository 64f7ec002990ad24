import type { Phase } from "../../src/config/operator/grants.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import type { Credentials } from "../../src/protocol/runs/identity.ts";
import type { Variables } from "../drivers/site.ts";
import { ExplainedFault, faultName } from "../faults.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import { type ClaimedRun, retryDelayMs, type WorkerServices } from "../runs/run.ts";
import { pause } from "../waiting.ts";
import { awsVariables, azureVariables, gcpVariables } from "./clouds.ts";
import { lendMachineRole, type LentRole } from "./machine-role.ts";
import { startTokenEndpoint, type TokenEndpoint } from "./token-endpoint.ts";
import { TokenFiles } from "./token-files.ts";
import { signInToVault } from "./vault-login.ts";

/** As long as the server lets an apply wait between its start and its first token. */
const PATIENCE_MS = 60_000;

/**
 * One run's identity, for as long as it has its directory. The next run of the stack may get the same path, so nothing
 * is written once the directory is closing.
 */
export class RunIdentity {
  readonly #directory: RunDirectory;
  readonly #run: ClaimedRun;
  readonly #services: WorkerServices;
  readonly #files: TokenFiles;
  #renewal = new AbortController();
  #endpoint: TokenEndpoint | undefined;
  #azureToken = "";

  constructor(directory: RunDirectory, run: ClaimedRun, services: WorkerServices) {
    this.#directory = directory;
    this.#run = run;
    this.#services = services;
    this.#files = new TokenFiles(directory.paths);
    directory.closing.addEventListener("abort", () => {
      this.#renewal.abort();
      try {
        this.#files.remove();
      } catch {
        // They go with the directory, and expire before long.
      }
    });
  }

  /**
   * Replaces the run's tokens with those of `phase`, and keeps them fresh. It rides out a short outage of the server or
   * of Vault, and then throws.
   */
  async assume(phase: Phase, signal: AbortSignal): Promise<Checked<Variables>> {
    this.#renewal.abort();
    for (const deadline = Date.now() + PATIENCE_MS; ;) {
      try {
        return await this.#begin(phase, signal);
      } catch (fault) {
        if (!(fault instanceof ExplainedFault) || Date.now() > deadline) throw fault;
        await pause(retryDelayMs(this.#services.leaseMs), signal);
        signal.throwIfAborted();
      }
    }
  }

  async #begin(phase: Phase, signal: AbortSignal): Promise<Checked<Variables>> {
    const asked = await this.#ask(phase, signal);
    if (!asked.ok) return asked;
    const { vault, own, machine } = asked.value;
    const placed = await this.#place(asked.value, signal);
    if (!placed.ok) return placed;
    if (own !== undefined) this.#run.log.write(`Identity: ${own.subject}`);
    if (machine !== undefined) this.#run.log.write(`Identity: the worker's own role (${machine})`);
    const signedIn = vault && (await signInToVault(vault, this.#run, this.#services.secrets, signal));
    if (signedIn?.ok === false) return signedIn;
    this.#renewal = new AbortController();
    if (own ?? machine) void this.#renew(phase, asked.value, this.#renewal.signal);
    return { ok: true, value: { ...placed.value, ...signedIn?.value } };
  }

  async #ask(phase: Phase, signal: AbortSignal): Promise<Checked<Credentials>> {
    const answer = await this.#services.server.identity({ ...this.#run.lease, phase }, signal);
    if (answer.kind !== "answered") {
      const remedy = "Ask an operator to check the logs of the server and the worker, then comment `/plan`.";
      throw new ExplainedFault("The server did not answer when the run asked for its identity.", remedy);
    }
    const { reply } = answer;
    return reply.kind === "issued" ? { ok: true, value: reply.credentials } : { ok: false, problems: [reply.problem] };
  }

  /** Never rejects. The last token outlasts several tries, and the run goes on with it whatever the server says. */
  async #renew(phase: Phase, first: Credentials, signal: AbortSignal): Promise<void> {
    let [credentials, trouble] = [first, ""];
    const shorterMs = Math.min(first.renewMs, retryDelayMs(this.#services.leaseMs));
    while (!signal.aborted) {
      await pause(trouble === "" ? credentials.renewMs : shorterMs, signal);
      if (signal.aborted) return;
      const asked = await this.#ask(phase, signal).catch(failure);
      if (asked.ok) credentials = asked.value;
      // Also without an answer: the platform renews a machine's token.
      const placed = await this.#place(credentials, signal).catch(failure);
      const now = [asked, placed].flatMap((each) => (each.ok ? [] : each.problems))[0]?.summary ?? "";
      if (now !== trouble && !signal.aborted)
        this.#run.log.write(
          now === "" ? "The run's identity is renewed." : `The run's identity is not renewed. ${now}`,
        );
      trouble = now;
    }
  }

  async #place(credentials: Credentials, signal: AbortSignal): Promise<Checked<Variables>> {
    const { own, gcp, vault, machine } = credentials;
    const { redactor, lease } = this.#run;
    const found = machine && (await lendMachineRole(machine, this.#services.host.environment, lease.ticket.runId));
    if (found?.ok === false) return found;
    const lent: LentRole = found?.value ?? {};
    const [aws, azure] = [credentials.aws ?? lent.aws, credentials.azure ?? lent.azure];
    if (azure)
      this.#endpoint ??= await startTokenEndpoint(
        () => this.#azureToken,
        this.#directory.closing,
        this.#services.host.network,
      );

    // From here on nothing is awaited, so a late renewal cannot overwrite the next phase's files, or the next run's.
    signal.throwIfAborted();
    this.#directory.closing.throwIfAborted();
    // The rest of a token is no secret, and is hidden by its shape.
    const signatures = [own, aws, gcp, azure, vault].map((each) => each?.token.replace(/.*\./, ""));
    const secrets = [...signatures, lent.secret, this.#endpoint?.secret].flatMap((secret) => secret || []);
    redactor.add(...secrets.filter((secret) => !redactor.values.has(secret)));
    if (lent.endpoint !== undefined) this.#directory.grant([lent.endpoint]);
    this.#azureToken = azure?.token ?? "";
    const files = this.#files;
    const copies = Object.entries(lent.files ?? {}).map(([name, text]) => [name, files.write(name, text)]);
    const value = {
      ...(own && { PLANLOCK_ID_TOKEN_FILE: files.write("token", own.token) }),
      ...(aws && awsVariables(aws, files)),
      ...(gcp && gcpVariables(gcp, files)),
      ...(azure && this.#endpoint && azureVariables(azure, files, this.#endpoint)),
      ...lent.variables,
      ...Object.fromEntries(copies),
    };
    return { ok: true, value };
  }
}

/** A fault as a refusal that is fit to publish. */
export function failure(fault: unknown): Checked<never> & { ok: false } {
  const unexpected = {
    summary: `The worker could not give the run its identity (${faultName(fault)}).`,
    remedy: "Ask an operator to check the worker's disk and log, then comment `/plan`.",
  };
  return { ok: false, problems: [fault instanceof ExplainedFault ? fault.problem : unexpected] };
}
