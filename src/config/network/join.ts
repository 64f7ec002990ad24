import { type Checked, type Problem, refusal } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { type Environment, given } from "../environment/environment.ts";
import { authorityProblems, EXTRA_AUTHORITIES } from "./authorities.ts";
import { useProxy } from "./proxied-fetch.ts";
import { proxyProblems } from "./proxy.ts";

export function networkProblems(environment: Environment): Problem[] {
  return [...proxyProblems(environment), ...authorityProblems(environment)];
}

/** For an `environment` that has more than the real one, from an env file. */
export async function joinNetwork(environment: Environment): Promise<Checked<Environment>> {
  const named = given(environment, EXTRA_AUTHORITIES);
  if (named !== undefined && given(process.env, EXTRA_AUTHORITIES) === undefined) {
    const summary = `Node reads ${code(EXTRA_AUTHORITIES)} as it starts, which is before the env file is read.`;
    return refusal(summary, "Take it out of that file, and export it in the shell or the service.");
  }
  const problems = networkProblems(environment);
  if (problems.length > 0) return { ok: false, problems };
  await useProxy(environment);
  return { ok: true, value: environment };
}
