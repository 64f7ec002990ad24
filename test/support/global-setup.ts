import { emit } from "../../scripts/emit.mjs";
import { testEnvironment } from "../../scripts/test-environment.mjs";

/** Vitest starts its workers after this, and they inherit the environment. */
export default async function setup(): Promise<void> {
  emit({ checkTypes: false });
  Object.assign(process.env, await testEnvironment());
}
