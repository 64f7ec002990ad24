import type { Problem } from "../../src/domain/text/problem.ts";
import { Mask } from "../diff/mask.ts";
import type { Plan } from "../drivers/driver.ts";
import { exactNumber, parseExactJson } from "../drivers/plan/exact-json.ts";
import { sensitiveParts } from "../drivers/plan/sensitive-values.ts";
import { sensitiveInState } from "../drivers/state/sensitive-state.ts";
import { REDACTED, type Redactor } from "../secrets/redactor.ts";
import type { Context, DriverContext } from "./context.ts";
import { give, type Step } from "./step.ts";

/** Addresses and errors' summaries are published, and a `for_each` key or a provider's error can quote any value. */

/** A long address has been cut, so its last key may have no end. */
const INSTANCE_KEY = /(?<=\[")(?:[^"\\]|\\.)+/g;
const PULL_TIMEOUT_MS = 30_000;
/** Far more than a summary holds. A state can mark whole files as sensitive. */
const MAX_SOUGHT_LENGTH = 8192;

export function hideInProblems(problems: readonly Problem[], values: readonly string[], redactor: Redactor): Problem[] {
  const both = redactor.with(values.map((value) => value.slice(0, MAX_SOUGHT_LENGTH)));
  return problems.map((problem) => ({ ...problem, summary: both.redact(problem.summary) }));
}

/** A plan that failed left no file to say what is sensitive, so the state says. */
export function hidingInErrors<Needs extends DriverContext, Gives>(step: Step<Needs, Gives>): Step<Needs, Gives> {
  return async (state) => {
    const result = await step(state);
    const { run, driver } = state;
    if (result.ok || result.replanWith !== undefined || result.lacking !== undefined || run.signal.aborted)
      return result;
    const signal = AbortSignal.any([run.signal, AbortSignal.timeout(PULL_TIMEOUT_MS)]);
    const values = sensitiveInState((await driver.commands.pullState(signal)) ?? "");
    return { ...result, problems: hideInProblems(result.problems, values, run.redactor) };
  };
}

/** Masks instances' keys as the diff does. */
export const hideInAddresses: Step<Context & { plan: Plan }, { plan: Plan }> = async ({ run, plan }) => {
  const { listed } = plan.changes;
  if (!listed.some(({ address, remarks }) => [address, ...remarks].some((text) => text.includes('["'))))
    return give({ plan });
  const mask = Mask.of(sensitiveParts(parseExactJson(plan.json, exactNumber)), run.redactor);
  const hide = (text: string): string => text.replace(INSTANCE_KEY, (key) => mask?.text(key) ?? REDACTED);
  const hidden = listed.map((each) => ({ ...each, address: hide(each.address), remarks: each.remarks.map(hide) }));
  return give({ plan: { ...plan, changes: { ...plan.changes, listed: hidden } } });
};
