export interface PullSubject {
  kind: "pull";
  repositoryId: number;
  number: number;
}

/** A repository's drift checks, which plan the stacks of its default branch. */
export interface DriftSubject {
  kind: "drift";
  repositoryId: number;
}

/** A commit that a merge queue has made to try out the pull requests in it. */
export interface MergeQueueSubject {
  kind: "merge-queue";
  repositoryId: number;
  head: string;
  baseRef: string;
  headRef: string;
}

/** A branch as the base of pull requests. The default one also gives the rules of those with another base. */
export interface BaseSubject {
  kind: "base";
  repositoryId: number;
  ref: string;
  isDefault: boolean;
}

/** What the server reconciles and makes runs for. Each subject has one record. */
export type Subject = PullSubject | DriftSubject | MergeQueueSubject | BaseSubject;
export type SubjectKind = Subject["kind"];
export type SubjectOf<Kind extends SubjectKind> = Subject & { kind: Kind };

/** A stored format: queued jobs and the database hold it. No git ref has a colon, so the parts cannot run together. */
export function subjectKey(subject: Subject): string {
  switch (subject.kind) {
    case "pull":
      return `${subject.repositoryId}:pull:${subject.number}`;
    case "drift":
      return `${subject.repositoryId}:branch`;
    case "merge-queue":
      return `${subject.repositoryId}:group:${subject.head}:${subject.baseRef}:${subject.headRef}`;
    case "base":
      return `${subject.repositoryId}:base:${subject.isDefault ? "default" : "other"}:${subject.ref}`;
  }
}

export function parseSubject(key: string): Subject | undefined {
  if (/^\d+:branch$/.test(key)) return driftSubject(Number.parseInt(key, 10));
  const [, baseRepository, role, ref] = /^(\d+):base:(default|other):([^:]+)$/.exec(key) ?? [];
  if (ref !== undefined) return baseSubject(Number(baseRepository), ref, role === "default");
  const [, pullRepository, number] = /^(\d+):pull:(\d+)$/.exec(key) ?? [];
  if (number !== undefined) return pullSubject(Number(pullRepository), Number(number));
  const [, repository, head, baseRef, headRef] = /^(\d+):group:([0-9a-f]+):([^:]+):([^:]+)$/.exec(key) ?? [];
  if (head === undefined || baseRef === undefined || headRef === undefined) return undefined;
  return { kind: "merge-queue", repositoryId: Number(repository), head, baseRef, headRef };
}

export function pullSubject(repositoryId: number, number: number): PullSubject {
  return { kind: "pull", repositoryId, number };
}

export function baseSubject(repositoryId: number, ref: string, isDefault: boolean): BaseSubject {
  return { kind: "base", repositoryId, ref, isDefault };
}

export function driftSubject(repositoryId: number): DriftSubject {
  return { kind: "drift", repositoryId };
}
