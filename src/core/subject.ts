/** What runs are made for: a pull request, or a merge queue's trial commit. */
export type Subject =
  | { kind: "pull"; repositoryId: number; number: number }
  | { kind: "group"; repositoryId: number; head: string; baseRef: string; headRef: string };

/** Stored in queued jobs and in Redis keys. No git ref holds a colon, so the parts cannot run together. */
export function subjectKey(subject: Subject): string {
  return subject.kind === "pull"
    ? `${subject.repositoryId}:pull:${subject.number}`
    : `${subject.repositoryId}:group:${subject.head}:${subject.baseRef}:${subject.headRef}`;
}

export function parseSubject(key: string): Subject | undefined {
  const [, pullRepository, number] = /^(\d+):pull:(\d+)$/.exec(key) ?? [];
  if (number !== undefined) return pullSubject(Number(pullRepository), Number(number));
  const [, repository, head, baseRef, headRef] = /^(\d+):group:([0-9a-f]+):([^:]+):([^:]+)$/.exec(key) ?? [];
  if (head === undefined || baseRef === undefined || headRef === undefined) return undefined;
  return { kind: "group", repositoryId: Number(repository), head, baseRef, headRef };
}

export function pullSubject(repositoryId: number, number: number): Subject {
  return { kind: "pull", repositoryId, number };
}
