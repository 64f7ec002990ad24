import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readOperatorFile } from "../../../src/config/operator/operator.ts";
import { scratch } from "../../toolchain/scratch.ts";

export const ROLES = {
  plan_role: "arn:aws:iam::111111111111:role/plan",
  apply_role: "arn:aws:iam::111111111111:role/apply",
};

/** As the operator's file gives them, each for acme/infra unless it says otherwise. */
export async function readIdentities(written: Record<string, object>) {
  const file = join(await scratch(), "operator.yml");
  const identities = Object.entries(written).map(([name, keys]) => [name, { repos: ["acme/infra"], ...keys }]);
  await writeFile(file, JSON.stringify({ identities: Object.fromEntries(identities) }));
  return readOperatorFile(file);
}

export async function identitiesOf(written: Record<string, object>) {
  const read = await readIdentities(written);
  if (!read.ok) throw new Error(JSON.stringify(read.problems));
  return read.value.identities;
}
