import { setFlagsFromString } from "node:v8";

/**
 * A server or a worker runs much code a few hundred times each. V8 would optimize most of it, on threads that take
 * their CPU time from the binary, and never earn that back. Code that is really hot is still optimized.
 */
export function optimizeOnlyHotCode(): void {
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=200");
  // Later versions have a cheaper compiler for such code, and lack this setting.
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--interrupt-budget=1000000");
}
