import type { FoundRelease } from "../../src/protocol/runs/engine-pins.ts";
import type { Lease } from "../../src/protocol/runs/messages.ts";
import type { ServerClient } from "../delivery/server-client.ts";
import { pause } from "../waiting.ts";
import { DownloadUnreachable } from "./failures.ts";

/** Gives the checksum that the installation has pinned the release to, which at its first use is the one found. */
export type PinEngine = (found: FoundRelease, signal: AbortSignal) => Promise<string>;

const ATTEMPTS = 5;

/** Rides out a server's restart. Without its answer, the engine does not run. */
export function pinOnServer(server: ServerClient, lease: Lease, delayMs: number): PinEngine {
  return async (found, signal) => {
    for (let attempt = 1; ; attempt += 1) {
      const answer = await server.pinEngine({ ...lease, ...found }, signal);
      if (answer.kind === "answered") return answer.reply.sha256;
      if (answer.kind === "refused" || attempt === ATTEMPTS) {
        const summary = "The server did not say which checksum the engine's release is pinned to.";
        throw new DownloadUnreachable(summary, "Check the logs of the server and the worker, then comment `/plan`.");
      }
      await pause(delayMs, signal);
      signal.throwIfAborted();
    }
  };
}
