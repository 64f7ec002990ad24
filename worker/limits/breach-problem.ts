import type { RunLimits } from "../../src/config/operator/limits.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import type { Breach, Resource } from "./limit-orders.ts";

const ADVICE: Record<Resource, string> = {
  memory: "Split the stack, lower its `parallelism` or use fewer provider aliases",
  disk: "Have the stack download, write or print less",
  processes: "Lower the stack's `parallelism`, or have its scripts start fewer programs at once",
};

const KILLED: Record<Breach["killed"], string> = {
  nothing: "",
  programs: " It went on growing, so the programs that it had started were killed.",
  providers: " It went on growing, so its providers were killed, and the state may lack what they were creating.",
  everything: " It went on growing, so it was killed.",
};

function size(bytes: number, round: (value: number) => number): string {
  const [unit, name] = bytes >= 2 ** 30 ? [2 ** 30, "GiB"] : [2 ** 20, "MiB"];
  return `${round((bytes / unit) * 100) / 100} ${name}`;
}

/** Rounded apart, so that the two figures never read the same. */
function figures({ resource, used, allowed }: Breach): [used: string, allowed: string] {
  if (resource === "processes") return [`${used} processes and threads`, String(allowed)];
  return [`${size(used, Math.ceil)} of ${resource}`, size(allowed, Math.floor)];
}

/** Why a run fails, fit to publish. `set` are the operator's limits. */
export function breachProblem(breach: Breach, set: RunLimits, isApply: boolean): Problem {
  const { resource } = breach;
  const [used, allowed] = figures(breach);
  const isMachines = breach.allowed < set[resource];
  const limit = isMachines ? `its worker can spare only ${allowed}` : `the ${resource} limit is ${allowed}`;
  const operator = isMachines
    ? `give the worker more ${resource}`
    : `raise \`limits.${resource}\` in \`PLANLOCK_CONFIG\``;
  const stopped = isApply ? "The apply was interrupted" : "The run was stopped";
  return {
    summary: `${stopped} because it used ${used}, and ${limit}.${isApply ? KILLED[breach.killed] : ""}`,
    remedy: `${ADVICE[resource]}, or ask an operator to ${operator}. Then comment \`/plan\`.`,
  };
}
