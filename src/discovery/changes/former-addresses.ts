import type { Finding } from "./affected.ts";
import { Authority } from "../settings/authority.ts";
import type { Question } from "./compare.ts";
import { addressOf } from "../states/state-address.ts";

/** Every checkout had this name in the first release, so an address that is built from the name led elsewhere. */
const FORMER_NAME = "tree";

export async function withFormerAddresses(
  stacks: readonly Finding[],
  question: Question,
  { context, established }: Authority,
): Promise<Finding[]> {
  // An address need not show the name that it is built from: it may be shortened, respelled or hashed.
  if (!question.earlierApplies || stacks.length === 0) return [...stacks];
  const renamed = { ...context, checkout: FORMER_NAME };
  const former = await Authority.of(question.rules, established.own, question, renamed);
  if (!former.ok) return [...stacks];
  const [base, merged] = [
    await former.value.survey(question.base, question.held),
    await former.value.survey(question.merged),
  ];
  return stacks.map((stack) => {
    if (stack.kind === "targets") return stack;
    const survey = stack.removed ? base : merged;
    const root = survey.ok ? survey.value.at(stack.id.replace(/:removed(-\d+)?$/, "")) : undefined;
    const formerAddress = root && addressOf(root.state);
    return formerAddress === undefined || formerAddress === stack.address ? stack : { ...stack, formerAddress };
  });
}
