import { symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { packageFile } from "../../src/config/package-files.ts";
import { describeEngine } from "../../src/domain/stacks/engine.ts";
import { isBareModule } from "../../src/engine/program-file.ts";
import { loadSharedEngine } from "../../src/engine/shared-engine.ts";
import { DownloadRefused } from "../downloads/failures.ts";
import { APPLY_GRACE_MS, GRACE_MS } from "../drivers/commands/session.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import type { BridgeOrders } from "./bridge/bridge.ts";
import { builtFile, writeCommand } from "./built-programs.ts";
import type { FoundEngine } from "./find-engine.ts";
import { linkIntoRun, makeReadable, toolPaths } from "./tools-directory.ts";
import type { PreparedEngine } from "./toolset.ts";

interface EngineOptions {
  binary: string;
  paths: RunPaths;
  patienceMs: number;
  /** Whether a program in the sandbox will call the binary. */
  isUnit: boolean;
}

/** The bridge imports packages, so it runs from the install, which the sandbox must show with all those packages. */
function bridgeNeeds(): string[] {
  const outermost = /^.*?\/node_modules(?=\/)/.exec(packageFile("dist")) ?? [];
  return [process.execPath, ...["dist", "package.json", "node_modules"].map(packageFile), ...outermost];
}

function writeBridge(paths: RunPaths, orders: BridgeOrders): string {
  const { bin, bridge } = toolPaths(paths);
  // `bin` is on the run's `PATH`, where an engine that starts with `#!/usr/bin/env node` looks.
  makeReadable(bin);
  symlinkSync(process.execPath, join(bin, "node"));
  const file = join(bridge, basename(orders.binary));
  writeCommand(paths, file, builtFile("worker/engines/bridge/bridge.js"), orders);
  return file;
}

/** Readies an engine for one run. A shared one's code runs from here on. `needs` is what the sandbox must show. */
export async function prepareEngine(
  found: FoundEngine,
  { binary, paths, patienceMs, isUnit }: EngineOptions,
): Promise<PreparedEngine & { needs: string[] }> {
  const { used, meta } = found;
  const { engine: place, relay, notes } = toolPaths(paths);
  const graceMs = { apply: APPLY_GRACE_MS, other: GRACE_MS };
  const bridgeTo = (engine: BridgeOrders["engine"]): string =>
    writeBridge(paths, { binary, engine, patienceMs, graceMs, notes });

  if (used.type === "rpc") {
    const { file, needs } = "file" in found ? found : { file: await linkIntoRun(found.download, place), needs: [] };
    if (await isBareModule(file)) {
      const summary = `The engine ${describeEngine(used)} is a module with no \`#!\` line, and its \`type\` is \`rpc\`, which needs a program.`;
      throw new DownloadRefused(summary, "Set `type: shared` on the default branch, or make it call `serveEngine`.");
    }
    const bridge = bridgeTo({ type: "rpc", file, meta });
    return { used, bridge, notes, shared: null, needs: [...bridgeNeeds(), ...needs] };
  }
  const file = "file" in found ? found.file : join(found.download.directory, found.download.main);
  const shared = { engine: await loadSharedEngine(file, used.sha256, patienceMs), meta, patienceMs, relay };
  const bridge = bridgeTo({ type: "shared", socket: relay });
  return { used, bridge, notes, shared, needs: isUnit ? bridgeNeeds() : [] };
}
