import { emit } from "../../scripts/emit.mjs";
import { testEnvironment } from "../../scripts/test-environment.mjs";

/** Vitest starts its workers after this, and they inherit the environment. */
export default async function setup() {
  // Otherwise Vitest was started by itself, as by an editor.
  if (!process.env.PLANLOCK_TEST_PREPARED) {
    emit({ checkTypes: false });
    Object.assign(process.env, await testEnvironment());
  }
  if (process.env.PLANLOCK_TEST_PREPARED === "pure") return undefined;
  const cluster = await (await import("./postgres.mjs")).startPostgres();
  process.env.PLANLOCK_TEST_POSTGRES = cluster.url;
  return () => cluster.stop();
}
