/** A branch as the base of pull requests. The default one also gives the rules of those with another base. */
export interface BaseSubject {
  kind: "base";
  repositoryId: number;
  ref: string;
  isDefault: boolean;
}

/** What runs are made for: a pull request, a merge queue's trial commit, the default branch, or a base's moves. */
export type Subject =
  | { kind: "pull"; repositoryId: number; number: number }
  | { kind: "branch"; repositoryId: number }
  | BaseSubject
  | { kind: "group"; repositoryId: number; head: string; baseRef: string; headRef: string };

/** Stored in queued jobs and in Redis keys. No git ref holds a colon, so the parts cannot run together. */
export function subjectKey(subject: Subject): string {
  if (subject.kind === "branch") return `${subject.repositoryId}:branch`;
  if (subject.kind === "base")
    return `${subject.repositoryId}:base:${subject.isDefault ? "default" : "other"}:${subject.ref}`;
  return subject.kind === "pull"
    ? `${subject.repositoryId}:pull:${subject.number}`
    : `${subject.repositoryId}:group:${subject.head}:${subject.baseRef}:${subject.headRef}`;
}

export function parseSubject(key: string): Subject | undefined {
  if (/^\d+:branch$/.test(key)) return driftSubject(Number.parseInt(key, 10));
  const [, baseRepository, role, ref] = /^(\d+):base:(default|other):([^:]+)$/.exec(key) ?? [];
  if (ref !== undefined) return baseSubject(Number(baseRepository), ref, role === "default");
  const [, pullRepository, number] = /^(\d+):pull:(\d+)$/.exec(key) ?? [];
  if (number !== undefined) return pullSubject(Number(pullRepository), Number(number));
  const [, repository, head, baseRef, headRef] = /^(\d+):group:([0-9a-f]+):([^:]+):([^:]+)$/.exec(key) ?? [];
  if (head === undefined || baseRef === undefined || headRef === undefined) return undefined;
  return { kind: "group", repositoryId: Number(repository), head, baseRef, headRef };
}

export function pullSubject(repositoryId: number, number: number): Subject {
  return { kind: "pull", repositoryId, number };
}

export function baseSubject(repositoryId: number, ref: string, isDefault: boolean): BaseSubject {
  return { kind: "base", repositoryId, ref, isDefault };
}

export function driftSubject(repositoryId: number): Subject {
  return { kind: "branch", repositoryId };
}
