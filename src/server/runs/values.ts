import type { Outcome } from "../../domain/runs/outcome.ts";
import { openingKeys, runKeys } from "../../protocol/artifacts/run-keys.ts";
import type { Given } from "../../protocol/runs/messages.ts";
import { isHashOf, sealValue, unsealValue, type ValueKeys } from "../../protocol/runs/sealed-values.ts";

/** A record keeps outputs sealed with `PLANLOCK_KEY`, and a run sends and gets them sealed with its own key. */

const NOT_OPENED: Outcome = {
  kind: "retry",
  problem: {
    summary: "The outputs that the run sent cannot be opened: they were altered, or their key left `PLANLOCK_KEY`.",
    remedy: "Comment `/plan`.",
  },
};

/** A value that no key opens stays as it is, and the run reports it with the variable's name. */
export function sealedForRun(given: Given, runId: string, master: ValueKeys): Given {
  const forRun = { ...master, keys: runKeys(master.keys, runId) };
  return Object.fromEntries(
    Object.entries(given).map(([variable, { hash, sealed }]) => {
      const json = unsealValue(sealed, hash, master);
      return [variable, { hash, sealed: json === undefined ? sealed : sealValue(json, hash, forRun) }];
    }),
  );
}

/** Runs share a record's values by hash. So each hash is checked, or one run could replace the output of another. */
export function sealedForRecord(outcome: Outcome, runId: string, master: ValueKeys): Outcome {
  if (!("values" in outcome) || Object.keys(outcome.values).length === 0) return outcome;
  const fromRun = { ...master, keys: openingKeys(master.keys, runId) };
  const values: [string, string][] = [];
  for (const [hash, sealed] of Object.entries(outcome.values)) {
    const json = unsealValue(sealed, hash, fromRun);
    if (json === undefined || !isHashOf(json, hash, master)) return NOT_OPENED;
    values.push([hash, sealValue(json, hash, master)]);
  }
  return { ...outcome, values: Object.fromEntries(values) };
}
