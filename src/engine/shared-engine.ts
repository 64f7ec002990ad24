import { pathToFileURL } from "node:url";
import type { Engine } from "./engine.ts";
import { EngineFailure } from "./failure.ts";

function isEngine(value: unknown): value is Engine {
  return typeof value === "object" && value !== null && "run" in value && typeof value.run === "function";
}

/** Node keeps a module for each address, so `digest` is what makes it read a file that has changed. */
export async function loadSharedEngine(file: string, digest: string, patienceMs: number): Promise<Engine> {
  let timer: NodeJS.Timeout | undefined;
  const loaded = await new Promise<{ default?: unknown }>((resolve, reject) => {
    timer = setTimeout(reject, patienceMs, new EngineFailure("hung", "its module did not finish loading"));
    const refuse = (error: unknown): void => reject(EngineFailure.from(error, "not-started"));
    import(`${pathToFileURL(file).href}?${digest}`).then(resolve, refuse);
  }).finally(() => clearTimeout(timer));
  if (isEngine(loaded.default)) return loaded.default;
  throw new EngineFailure("not-started", "its default export has no `run` method");
}
