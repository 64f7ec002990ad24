import type { Phase } from "../../config/operator/grants.ts";

/** OpenID Connect's limit. A verifier that cut a longer one short would lose the phase. */
export const MAX_SUBJECT_LENGTH = 255;

/**
 * Percent-encodes all but `A-Za-z0-9._/-`. So two names never give one text, and no name holds the subject's `:`, a
 * target's `@`, a policy's wildcard or variable, or a letter that looks like another.
 */
export function escaped(name: string): string {
  return name.replace(/[^\w./-]+/g, (run) => Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&"));
}

/** `stack` is escaped already. In a policy, it and `repository` may have wildcards. */
export function subjectWith(repository: string, stack: string, phase: Phase): string {
  return `repo:${repository}:stack:${stack}:phase:${phase}`;
}

export function stackInSubject(path: string, target: string | null): string {
  return target === null ? escaped(path) : `${escaped(path)}@${escaped(target)}`;
}

/** Undefined for one that is too long, or whose name is not valid Unicode, and so may be several directories'. */
export function subjectOf(
  { owner, name }: { owner: string; name: string },
  { path, target }: { path: string; target: { name: string } | null },
  phase: Phase,
): string | undefined {
  const [repository, stack] = [escaped(`${owner}/${name}`), stackInSubject(path, target?.name ?? null)];
  // By the longer phase, so that no plan is approved in vain.
  const fits = subjectWith(repository, stack, "apply").length <= MAX_SUBJECT_LENGTH;
  return fits && !stack.includes(escaped("\uFFFD")) ? subjectWith(repository, stack, phase) : undefined;
}
