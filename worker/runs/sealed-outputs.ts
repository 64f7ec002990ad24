import { type Keyring, sign, verify } from "../../src/config/environment/keyring.ts";
import type { PlannedOutputs, SealedValues, StateOutputs } from "../../src/domain/layers/outputs.ts";
import type { Outcome, Outputs } from "../../src/domain/runs/outcome.ts";
import type { Links } from "../../src/domain/stacks/links.ts";
import { type Checked, refusal } from "../../src/domain/text/problem.ts";
import { code } from "../../src/domain/text/text.ts";
import type { Given } from "../../src/protocol/runs/messages.ts";
import { hashOfValue, sealValue, unsealValue } from "../../src/protocol/runs/sealed-values.ts";
import { canonicalJson, parseExactJson } from "../drivers/plan/exact-json.ts";
import type { LiveOutputs, OutputEffects } from "../drivers/state/outputs.ts";
import { namesIn } from "../drivers/state/workspace-list.ts";
import type { Redactor } from "../secrets/redactor.ts";

/** For the JSON of all the outputs of one stack that `inputs` name. */
export const MAX_EXPORTED_BYTES = 256 * 1024;

export interface Sealing {
  keys: Keyring;
  repositoryId: number;
  redactor: Redactor;
  /** The marks of the values that held a secret at the last apply. The secret may have been rotated since. */
  withheld: readonly string[];
}

/** Outputs with a keyed hash in place of each value, and the encrypted values that other stacks take as `inputs`. */
export interface Sealed<Hashed> {
  outputs: Hashed;
  values: SealedValues;
}

/** The same for an apply's report of a value, in which a long number is a string, as for a plan's or a state's. */
function markedText(json: string): string {
  return `withheld/1:${canonicalJson(parseExactJson(json, (digits) => digits))}`;
}

function holdsSecret(json: string, { redactor, keys, withheld }: Sealing): boolean {
  if (redactor.redact(json) !== json) return true;
  const text = withheld.length === 0 ? "" : markedText(json);
  return withheld.some((mark) => verify(keys, "fingerprint", text, mark));
}

/** An apply's outputs as the server may see them: of one that holds a secret, only a keyed hash. */
export function withholdSecrets(outputs: Outputs, sealing: Sealing): Extract<Outcome, { kind: "applied" }> {
  const all = Object.entries(outputs).map(([name, output]) => ({ name, output, json: canonicalJson(output.value) }));
  const secret = all.filter(({ json }) => holdsSecret(json, sealing));
  const clean = all.filter((each) => !secret.includes(each)).map(({ name, output }) => [name, output]);
  const withheld = [...new Set(secret.map(({ json }) => sign(sealing.keys, "fingerprint", markedText(json))))];
  return { kind: "applied", outputs: Object.fromEntries(clean), ...(withheld.length > 0 ? { withheld } : {}) };
}

function sealValues(exported: readonly { name: string; json: string }[], sealing: Sealing): Checked<SealedValues> {
  const sizes = exported.map(({ name, json }) => ({ name, bytes: Buffer.byteLength(json) }));
  if (sizes.reduce((sum, { bytes }) => sum + bytes, 0) > MAX_EXPORTED_BYTES) {
    const largest = sizes.reduce((a, b) => (b.bytes > a.bytes ? b : a)).name;
    const summary = `The outputs that other stacks take as \`inputs\` exceed ${MAX_EXPORTED_BYTES / 1024} KiB. The largest is ${code(largest)}.`;
    return refusal(summary, "Pass on a reference to the data, such as an id or a path.");
  }
  const sealed = exported.map(({ json }) => {
    const hash = hashOfValue(json, sealing);
    return [hash, sealValue(json, hash, sealing)];
  });
  return { ok: true, value: Object.fromEntries(sealed) };
}

/** A state's outputs as the server may see them. */
export function sealStateOutputs(live: LiveOutputs, links: Links, sealing: Sealing): Checked<Sealed<StateOutputs>> {
  const all = Object.entries(live).map(([name, { json, sensitive }]) => {
    return { name, json, sensitive: sensitive || holdsSecret(json, sealing) };
  });
  const passed = all.filter(({ name, sensitive }) => !sensitive && links.exported.includes(name));
  const values = sealValues(passed, sealing);
  if (!values.ok) return values;
  const outputs = all.map(({ name, json, sensitive }) => {
    const names = sensitive ? null : namesIn(links, name, json);
    return [name, { hash: hashOfValue(json, sealing), sensitive, names }];
  });
  return { ok: true, value: { outputs: Object.fromEntries(outputs), values: values.value } };
}

/** A plan's outputs as the server may see them. */
export function sealEffects(
  { present, changed, ...effects }: OutputEffects,
  { exported }: Links,
  sealing: Sealing,
): Checked<Sealed<PlannedOutputs>> {
  const valued = Object.entries(effects.values).map(([name, json]) => ({ name, json }));
  const secret = valued.filter(({ json }) => holdsSecret(json, sealing)).map(({ name }) => name);
  const sensitive = present.filter((name) => effects.sensitive.includes(name) || secret.includes(name));
  const passed = valued.filter(({ name }) => exported.includes(name) && !sensitive.includes(name));
  const values = sealValues(passed, sealing);
  if (!values.ok) return values;
  const known = Object.fromEntries(passed.map(({ name, json }) => [name, hashOfValue(json, sealing)]));
  return { ok: true, value: { outputs: { present, changed, sensitive, known }, values: values.value } };
}

/** The JSON of each variable's value. */
export function unsealGiven(given: Given, sealing: Sealing): Checked<Record<string, string>> {
  const opened: [string, string][] = [];
  for (const [variable, { hash, sealed }] of Object.entries(given)) {
    const json = unsealValue(sealed, hash, sealing);
    if (json === undefined) {
      const summary = `The upstream output for ${code(variable)} cannot be opened: it was altered, or its key left \`PLANLOCK_KEY\`.`;
      return refusal(summary, "Comment `/plan` to read it again.");
    }
    opened.push([variable, json]);
  }
  return { ok: true, value: Object.fromEntries(opened) };
}
