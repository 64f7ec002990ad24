import { emit } from "../../scripts/emit.mjs";
import { testEnvironment } from "../../scripts/test-environment.mjs";

/** For Vitest started by itself, as by an editor. It starts its workers after this, and they inherit the environment. */
export default async function setup(): Promise<void> {
  if (process.env.PLANLOCK_TEST_PREPARED) return;
  emit({ checkTypes: false });
  Object.assign(process.env, await testEnvironment());
}
