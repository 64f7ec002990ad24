import { withoutRemovedSuffix } from "../../domain/stacks/stack.ts";
import { DefaultBranch } from "../roots/default-branch.ts";
import { addressOf } from "../states/state-address.ts";
import type { Finding } from "./affected.ts";
import type { CompareRequest } from "./change.ts";

/** Every checkout had this name in the first release, so an address that is built from the name led elsewhere. */
const FORMER_NAME = "tree";

export async function withFormerAddresses(
  stacks: Finding[],
  request: CompareRequest,
  { context, defaultScan }: DefaultBranch,
): Promise<Finding[]> {
  // An address need not show the name that it is built from: it may be shortened, respelled or hashed.
  if (!request.earlierApplies || stacks.length === 0) return stacks;
  const renamed = { ...context, checkout: FORMER_NAME };
  const former = await DefaultBranch.of(request.rules, defaultScan.own, request, renamed);
  if (!former.ok) return stacks;
  const [base, merged] = [await former.value.scan(request.base, request.held), await former.value.scan(request.merged)];
  return stacks.map((stack) => {
    if (stack.kind === "targets") return stack;
    const scan = stack.removed ? base : merged;
    const root = scan.ok ? scan.value.at(withoutRemovedSuffix(stack.id)) : undefined;
    const formerAddress = root && root.kind !== "targets" ? addressOf(root.state) : undefined;
    return formerAddress === undefined || formerAddress === stack.address ? stack : { ...stack, formerAddress };
  });
}
