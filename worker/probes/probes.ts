import type { Probe, ProbeResult } from "../../src/domain/rollouts/rollout.ts";
import type { LiveOutputs } from "../drivers/state/outputs.ts";
import type { NetworkLimit } from "../network/limit/network-limit.ts";
import type { RunLog } from "../run-log.ts";
import { pause } from "../waiting.ts";
import { addressOf } from "./address.ts";
import { type Answer, request } from "./request.ts";

export interface Probing {
  outputs: LiveOutputs;
  /** The operator's `probe_hosts`. */
  hosts: readonly string[];
  limit: NetworkLimit | undefined;
  log: RunLog;
}

function describe(answer: Answer, wanted: number): string {
  if (answer.kind !== "status") return answer.seen;
  const redirects = answer.status !== wanted && [301, 302, 303, 307, 308].includes(answer.status);
  return `status ${answer.status}${redirects ? ", a redirect, which is not followed: probe the address that it leads to" : ""}`;
}

/** Throws when `signal` aborts: an attempt that was cut short says nothing of the stack's health. */
export async function runProbe(
  probe: Probe,
  { outputs, hosts, limit, log }: Probing,
  signal: AbortSignal,
): Promise<ProbeResult> {
  const { url } = probe;
  const address = addressOf(url, outputs, hosts);
  if (!address.ok) {
    log.write(`Probe ${url}${address.host === undefined ? "" : ` at ${address.host}`}: ${address.seen}`);
    return { url, passed: false, attempts: 0, seen: address.seen };
  }
  for (let attempts = 1; ; attempts += 1) {
    signal.throwIfAborted();
    const answer = await request(address.url, probe.timeoutMs, signal, undefined, await limit?.rules());
    signal.throwIfAborted();
    const passed = answer.kind === "status" && answer.status === probe.status;
    const seen = describe(answer, probe.status);
    log.write(`Probe ${url} at ${address.url.host}, attempt ${attempts} of ${probe.retries + 1}: ${seen}`);
    if (passed || answer.kind === "refused" || attempts > probe.retries) return { url, passed, attempts, seen };
    await pause(probe.intervalMs, signal);
  }
}
