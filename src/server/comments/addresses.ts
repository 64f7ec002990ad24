import { createHash } from "node:crypto";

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

/** Stands for a stack in an address or an element's id, where its own name could be long or need escaping. */
export function slugOf(stackId: string): string {
  return createHash("sha256").update(stackId).digest("hex").slice(0, 10);
}

/** Leads to the stack's latest run, so a comment need not change when a new one begins. */
export function stackLogPath(repository: Named, number: number, stackId: string): string {
  return repositoryPath(repository, "pulls", number, "logs", slugOf(stackId));
}
