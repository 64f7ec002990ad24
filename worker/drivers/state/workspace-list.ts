import { z } from "zod";
import type { Links } from "../../../src/domain/stacks/links.ts";
import { refusal } from "../../../src/domain/text/problem.ts";
import { plural } from "../../../src/domain/text/text.ts";
import type { Attempt, Driver, Fetching } from "../driver.ts";
import { type LiveOutputs, targetNames } from "./outputs.ts";
import { pulledFacts, STATE_UNREAD } from "./state-facts.ts";

/* `targets_from: workspaces`. The directory is read as an upstream is, and its one output is the list. */

/** Before any filter. The list is kept in the pull request's record. */
const MAX_WORKSPACES = 5000;

/** A stack's outputs, or else the list that it stands for. */
export async function outputsOrWorkspaces(
  { listsWorkspaces, targetsFrom }: Links,
  driver: Driver,
  fetching: Fetching,
): Promise<Attempt<LiveOutputs>> {
  if (listsWorkspaces === undefined || !targetsFrom) return driver.read(fetching);
  const listed = await driver.workspaces(fetching);
  if (!listed.ok) return listed;
  if (listed.value.length > MAX_WORKSPACES) {
    const summary = `The backend has more than ${plural(MAX_WORKSPACES, "workspace")}.`;
    return refusal(summary, "Write the ones to plan under `targets`.");
  }
  const names = new Set(listed.value);
  // Most backends list `default` whether it is used or not, and planning an unused one would create everything again.
  if (names.has("default")) {
    const facts = await pulledFacts(driver);
    if (facts === undefined) return STATE_UNREAD;
    if (facts.size === 0) names.delete("default");
  }
  const json = JSON.stringify([...names].toSorted());
  return { ok: true, value: { [targetsFrom.output]: { json, sensitive: false } } };
}

/** The targets that an output gives, if any. Discovery judges the names of workspaces, once it has filtered them. */
export function namesIn({ listsWorkspaces, listed }: Links, output: string, json: string): string[] | null {
  if (listsWorkspaces !== undefined) return z.array(z.string()).parse(JSON.parse(json));
  return listed.includes(output) ? targetNames(json) : null;
}
