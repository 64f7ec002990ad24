import { basename, join } from "node:path";
import { describeEngine } from "../../src/domain/stacks/engine.ts";
import { isBareModule } from "../../src/engine/program-file.ts";
import { loadSharedEngine } from "../../src/engine/shared-engine.ts";
import { DownloadRefused } from "../downloads/failures.ts";
import { APPLY_GRACE_MS, GRACE_MS } from "../drivers/commands/session.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import type { BridgeOrders } from "./bridge.ts";
import type { FoundEngine } from "./find-engine.ts";
import { bridgeNeeds, lend, toolPaths, writeBridge } from "./tools-directory.ts";
import type { Engagement } from "./toolset.ts";

export interface Terms {
  binary: string;
  paths: RunPaths;
  patienceMs: number;
  /** Whether a program in the sandbox will call the binary. */
  isUnit: boolean;
}

/** Readies an engine for one run. A shared one's code runs from here on. `needs` is what the sandbox must show. */
export async function engage(
  found: FoundEngine,
  { binary, paths, patienceMs, isUnit }: Terms,
): Promise<Engagement & { needs: string[] }> {
  const { used, meta } = found;
  const { engine: place, relay, notes } = toolPaths(paths);
  const graceMs = { apply: APPLY_GRACE_MS, other: GRACE_MS };
  const bridgeTo = (engine: BridgeOrders["engine"]): Promise<string> =>
    writeBridge(paths, basename(binary), { binary, engine, patienceMs, graceMs, notes });

  if (used.type === "rpc") {
    const { file, needs } = "file" in found ? found : { file: await lend(found.download, place), needs: [] };
    if (await isBareModule(file)) {
      const summary = `The engine ${describeEngine(used)} is a module with no \`#!\` line, and its \`type\` is \`rpc\`, which needs a program.`;
      throw new DownloadRefused(summary, "Set `type: shared` on the default branch, or make it call `serveEngine`.");
    }
    const bridge = await bridgeTo({ type: "rpc", file, meta });
    return { used, bridge, notes, shared: null, needs: [...bridgeNeeds(), ...needs] };
  }
  const file = "file" in found ? found.file : join(found.download.directory, found.download.main);
  const shared = { engine: await loadSharedEngine(file, used.sha256, patienceMs), meta, patienceMs, relay };
  const bridge = await bridgeTo({ type: "shared", socket: relay });
  return { used, bridge, notes, shared, needs: isUnit ? bridgeNeeds() : [] };
}
