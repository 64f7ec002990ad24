import { applyStepOf } from "../../domain/audit/applies.ts";
import { endsApply } from "../../domain/audit/audit.ts";
import type { AuditEntry } from "../audit/chain.ts";
import type { ApplyListing, Missing } from "./format.ts";

/** What the audit log says of one apply, arranged for a reader. `record` is the content of apply.json. */

const NOT_IN_LOG = "The audit log has no entry for it: retention removed it, or it was lost.";

function iso(at: number): string {
  return new Date(at).toISOString();
}

/** A result that comes after an apply was given up as unknown replaces that outcome. */
export function listingAfter(earlier: ApplyListing | undefined, entry: AuditEntry): ApplyListing | undefined {
  const step = applyStepOf(entry);
  if (step === undefined) return undefined;
  const [{ run, stack, outcome }, { planId, pull, actor, at }] = [step, entry];
  if (earlier !== undefined) return { ...earlier, outcome };
  return { run, plan: planId ?? null, stack, pull, by: actor ?? null, at: iso(at), outcome };
}

interface Sources {
  started: AuditEntry | undefined;
  ends: AuditEntry[];
  planned: AuditEntry | undefined;
  command: AuditEntry | undefined;
  allowed: AuditEntry | undefined;
  otherOverrides: AuditEntry[];
  approved: AuditEntry[];
  probed: AuditEntry[];
}

function sourcesOf({ run, plan, stack }: ApplyListing, entries: readonly AuditEntry[]): Sources {
  const started = entries.find(({ kind, runId }) => kind === "apply-started" && runId === run);
  const ends = entries.filter(({ kind, runId }) => endsApply(kind) && runId === run);
  const { seq: own = 0, head } = started ?? ends[0] ?? {};
  const before = entries.filter(
    (entry) => entry.seq < own && entry.head === head && (entry.stackId ?? stack) === stack,
  );
  const command = entries.find(
    ({ kind, commandId }) => kind === "command-accepted" && commandId === started?.commandId,
  );
  const later = entries.filter(({ seq, stackId }) => seq > own && stackId === stack);
  const nextApply = later.find(({ kind }) => kind === "apply-started")?.seq ?? Infinity;
  const reviewers = started?.approvers ?? [];
  return {
    started,
    ends,
    command,
    planned: entries.find(({ kind, planId }) => kind === "planned" && planId === plan),
    allowed: before.findLast(({ kind, actor }) => kind === "destroy-allowed" && actor === started?.grounds?.allowedBy),
    otherOverrides: before.filter(
      ({ kind, seq }) => kind === "freeze-overridden" || (kind === "promoted" && seq > (command?.seq ?? 0)),
    ),
    approved: before.filter(({ kind, actor = "" }) => kind === "approved" && reviewers.includes(actor)),
    probed: later.filter(
      ({ kind, planId, seq }) => kind === "probed" && (planId === undefined ? seq < nextApply : planId === plan),
    ),
  };
}

function gaps({ outcome }: ApplyListing, { started, planned, allowed, probed }: Sources): Missing[] {
  const authorization = started?.grounds;
  const unprobed = outcome === "applied" ? "None had been recorded by the export." : "The apply has not succeeded.";
  const missing: Missing[] = [];
  if (authorization === undefined) missing.push({ what: "commits, approvals, command and overrides", why: NOT_IN_LOG });
  if (planned === undefined) missing.push({ what: "the plan's time and policy results", why: NOT_IN_LOG });
  else if (authorization?.policies && !planned.policy)
    missing.push({ what: "policy results", why: "None were recorded with the plan." });
  if (authorization?.allowedBy && !allowed)
    missing.push({ what: "the time and reason of /allow-destroy", why: NOT_IN_LOG });
  if ((authorization?.probes ?? 0) > 0 && probed.length === 0) missing.push({ what: "probe results", why: unprobed });
  return missing;
}

function overridesOf({ plan }: ApplyListing, { started, allowed, otherOverrides }: Sources): object[] {
  const by = started?.grounds?.allowedBy ?? null;
  const allowance = {
    kind: "allow-destroy",
    by,
    at: allowed === undefined ? null : iso(allowed.at),
    detail: allowed?.detail ?? null,
    plan: allowed?.planId ?? null,
    inherited: allowed === undefined ? null : allowed.planId !== plan,
  };
  const others = otherOverrides.map(({ kind, actor, at, detail }) => ({ kind, by: actor, at: iso(at), detail }));
  return by === null ? others : [allowance, ...others];
}

/** `entries` are those of the apply's pull request, in order. `used` are the ones that the record rests on. */
export function applyRecord(
  apply: ApplyListing,
  entries: readonly AuditEntry[],
): { record: object; used: Set<number>; missing: Missing[] } {
  const sources = sourcesOf(apply, entries);
  const { started, ends, planned, probed } = sources;
  const authorization = started?.grounds;
  const record = {
    run: apply.run,
    stack: apply.stack,
    outcome: apply.outcome,
    startedAt: started === undefined ? null : iso(started.at),
    results: ends.map((end) => ({ outcome: applyStepOf(end)?.outcome, at: iso(end.at) })),
    pull: { number: apply.pull, author: authorization?.author ?? null, baseBranch: authorization?.baseRef ?? null },
    commits: { head: (started ?? ends[0])?.head ?? null, planned: authorization?.code ?? null },
    package: authorization?.package ?? null,
    plan: {
      id: apply.plan,
      at: planned === undefined ? null : iso(planned.at),
      digest: started?.bundleDigest ?? null,
      inputDigest: authorization?.inputDigest ?? null,
      binary: authorization?.binaryVersion ?? null,
      ...(authorization?.engine && { engine: authorization.engine }),
      counts: (started ?? planned)?.counts ?? null,
      maxDestroy: authorization?.maxDestroy ?? null,
    },
    command: authorization
      ? {
          by: apply.by,
          text: ["/apply", ...authorization.command.arguments].join(" "),
          comment: authorization.command.commentId,
          at: iso(authorization.command.at),
        }
      : null,
    approvalsNeeded: authorization?.approvalsNeeded ?? null,
    approvals:
      authorization?.reviews.map(({ id, login, commit, at }) => ({ by: login, review: id, commit, at: iso(at) })) ??
      null,
    ...(authorization?.askers && { askers: authorization.askers }),
    ...(authorization?.required && { required: authorization.required }),
    overrides: overridesOf(apply, sources),
    policies: authorization?.policies ?? null,
    policy: planned?.policy ?? null,
    probes: probed.map(({ at, runId, detail, probes }) => ({
      at: iso(at),
      run: runId,
      verdict: detail,
      results: probes,
    })),
  };
  const { command, allowed, otherOverrides, approved } = sources;
  const used = [started, planned, command, allowed, ...ends, ...otherOverrides, ...approved, ...probed];
  return { record, used: new Set(used.flatMap((entry) => entry?.seq ?? [])), missing: gaps(apply, sources) };
}
