import { z } from "zod";
import type { PolicyResult } from "../../src/domain/rollouts/rollout.ts";
import { code } from "../../src/domain/text/text.ts";
import { parseJson } from "../../src/protocol/json.ts";
import { GUARD_PACKAGE } from "./rego.ts";

/** Reads what conftest says. */

const Messages = z.array(z.object({ msg: z.string() }).transform(({ msg }) => msg)).default([]);

const Results = z.array(
  z.object({
    namespace: z.string(),
    successes: z.int(),
    failures: Messages,
    warnings: Messages,
    exceptions: Messages,
  }),
);

export function onlyErrors(...errors: string[]): PolicyResult {
  return { passed: 0, denials: [], warnings: [], errors };
}

export function readResults(printed: string): PolicyResult {
  const results = parseJson(Results, printed);
  if (!results) return onlyErrors("What conftest printed cannot be read. Install a current release of it.");
  const own = results.filter(({ namespace }) => namespace !== GUARD_PACKAGE);
  const result = {
    passed: own.reduce((sum, { successes }) => sum + Math.max(0, successes), 0),
    denials: own.flatMap(({ failures }) => failures),
    warnings: own.flatMap(({ warnings }) => warnings),
    errors: results.flatMap(({ namespace, failures }) => (namespace === GUARD_PACKAGE ? failures : [])),
  };
  const excepted = own.some(({ exceptions }) => exceptions.length > 0);
  if (excepted || result.passed + result.denials.length + result.warnings.length + result.errors.length > 0)
    return result;
  return onlyErrors("conftest found no rule to evaluate. Name each `deny`, `violation` or `warn`.");
}

/** An error in loading quotes only the policies' own text, so it may be published. */
function loadingFaults(text: string): string[] {
  const placed = text.match(/(?<=^|: )[^:\n]+\.(?:rego:\d+|json|ya?ml): .+/gm) ?? [];
  const [, file, line] = /rule in (.+) at line (\d+)/.exec(text) ?? [];
  if (placed.length > 0) return placed;
  const [first = ""] = text.replace(/^Error: running test: load: /, "").split("\n");
  return [file === undefined ? first : `${file}:${line}: ${first.replace(/^loading policies: |: rule in .*/g, "")}`];
}

/** A fault in evaluating may quote any value of the plan, so only its place and its kind are passed on. */
export function readErrors(text: string, details: string): string[] {
  if (text.startsWith("Error: running test: load: ")) return loadingFaults(text);
  const inFunctions = Array.from(
    text.matchAll(/\{Code:(eval_\w+) Message:([\w.]+)[^]*? Location:(_rego\/[^:\n]+:\d+) err:/g),
    ([, kind, name = "", place]) => `${place}: ${code(name)} failed (${kind}). Check its arguments first. ${details}`,
  );
  if (inFunctions.length > 0) return inFunctions;
  const [, place, kind] = /(_rego\/[^:\n]+:\d+): (eval_\w+)/.exec(text) ?? [];
  if (place !== undefined) return [`${place}: ${kind}. ${details}`];
  if (text.includes('"msg" field')) return ["A rule gives an object with no `msg`. Add one that is text."];
  return [`conftest ended in an error. ${details}`];
}
