import type { Engine } from "./engine.ts";

/** The package's public face. Importing it loads no gRPC. */

export type { Call, Engine, EngineRequest, Json, LogLevel, Program, RunRequest } from "./engine.ts";
export { directEngine } from "./engine.ts";
export { openTofuEngine, terraformEngine } from "./reference.ts";
export { type Candidate, type Check, conformanceSuite } from "./conformance.ts";

/**
 * Makes this process an rpc engine for Planlock or Terragrunt. Nothing may be printed on standard output before it.
 * It resolves once the engine is listening, and ends the process after `Shutdown`.
 */
export async function serveEngine(engine: Engine): Promise<void> {
  await (await import("./serve.ts")).serve(engine);
}
