export interface Named {
  owner: string;
  name: string;
}

/** The console's paths. Comments and checks link to them, so they must keep working. */
export function repositoryPath({ owner, name }: Named, ...rest: (string | number)[]): string {
  return `/repos/${[owner, name, ...rest].map((part) => encodeURIComponent(part)).join("/")}`;
}

export function pullPath(repository: Named, number: number): string {
  return repositoryPath(repository, "pulls", number);
}

export function planPath(repository: Named, planId: string): string {
  return repositoryPath(repository, "plans", planId);
}

export function runPath(repository: Named, runId: string): string {
  return repositoryPath(repository, "runs", runId);
}
