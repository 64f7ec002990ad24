import { hasTokens } from "../../config/operator/identities.ts";
import { issueApplyIdentity, mayHaveTokens } from "../../domain/runs/identity.ts";
import type { Problem } from "../../domain/text/problem.ts";
import type { IdentityReply, IdentityRequest } from "../../protocol/runs/identity.ts";
import { heldRun } from "../runs/leased-run.ts";
import type { Services } from "../services.ts";
import { transact } from "../transact.ts";
import type { Worker } from "../worker-tokens/worker.ts";
import { grantFor, phaseOf } from "./grant.ts";
import { issuerOf } from "./issuer.ts";
import { MAX_SUBJECT_LENGTH, subjectOf } from "./subject.ts";
import { signTokens } from "./tokens.ts";

const NOT_NOW: Problem = {
  summary: "The server gives this run no identity: it was cancelled, given up, or is not at that phase.",
  remedy: "Comment `/plan` to plan again.",
};

const NO_SUBJECT: Problem = {
  summary: `The stack's name is not valid Unicode, or makes its token's subject longer than ${MAX_SUBJECT_LENGTH} characters.`,
  remedy: "Give the directory a shorter, plainer name. Each byte outside `A-Za-z0-9._/-` counts as three characters.",
};

const refused = (problem: Problem): IdentityReply => ({ kind: "refused", problem });

/** The worker says only which run it holds and which phase it wants. All else is from the records and the operator. */
export async function mintIdentity(
  services: Services,
  request: IdentityRequest,
  worker: Worker,
): Promise<IdentityReply> {
  const { operator, settings, store } = services;
  const { phase } = request;
  const held = await heldRun(services, worker, request);
  if (held?.admitted === undefined || !mayHaveTokens(held.run, phase, Date.now())) return refused(NOT_NOW);
  const { subject, run, claimant } = held;
  const [{ task }, { repository }] = [run, held.admitted.github];
  if (task.kind === "discover") return refused(NOT_NOW);
  const grant = grantFor(operator.identities, repository, task);
  if ("summary" in grant) return refused(grant);
  const { name, identity } = grant;

  const renewMs = Math.ceil(Math.min(identity.tokenTtlMs / 3, 2 * settings.leaseMs));
  if (!identity.phases.includes(phaseOf(task))) return { kind: "issued", credentials: { renewMs } };
  // A machine has one role, so an apply has it from its claim on, as it has its secrets.
  const always = { renewMs, machine: identity.machine };
  if (!identity.phases.includes(phase)) return { kind: "issued", credentials: always };

  const pull = subject.kind === "pull" ? subject.number : undefined;
  let signed = {};
  if (hasTokens(identity)) {
    const [issuer, tokenSubject] = [issuerOf(settings), subjectOf(repository, task.stack, phase)];
    if (!issuer.ok) return refused(issuer.problems[0] ?? NOT_NOW);
    if (tokenSubject === undefined) return refused(NO_SUBJECT);
    const { signing } = await store.signingKeys.current(Date.now());
    const bearer = { issuer: issuer.value, subject: tokenSubject, name, repository, pull, runId: run.id, task, phase };
    signed = await signTokens(identity, bearer, signing, Date.now());
  }
  if (phase === "apply" && run.identityIssued === undefined) {
    if (subject.kind !== "pull") return refused(NOT_NOW);
    const { issued } = await transact(services, subject, (records) =>
      issueApplyIdentity(records, claimant, name, Date.now()),
    );
    if (!issued) return refused(NOT_NOW);
  }
  return { kind: "issued", credentials: { ...always, ...signed } };
}
