import type { Redis } from "ioredis";
import { z } from "zod";
import type { Keyring } from "../../config/environment/keyring.ts";
import { ChangeList } from "../../domain/plans/changes.ts";
import { RecordedOutputs } from "../../domain/runs/outcome.ts";
import type { Stack } from "../../domain/stacks/stack.ts";
import { seal, unseal } from "../../protocol/artifacts/seal.ts";
import { KEYS, type Write } from "./keys.ts";
import { parseStored } from "./stored.ts";

const StoredChanges = ChangeList.extend({ v: z.literal(1) });
const Withheld = z.object({ v: z.literal(1), secrets: z.array(z.string()), marks: z.array(z.string()) });

function secretsOf({ settings: { env, planEnv, applyEnv, secretVars } }: Stack): string[] {
  return [...new Set([env, planEnv, applyEnv, secretVars].flatMap((names) => Object.values(names)))];
}

/** What runs leave behind that is too large or too private for a record. It is written with the result that it came in. */
export class RunResults {
  readonly #redis: Redis;
  readonly #keys: Keyring;

  constructor(redis: Redis, keys: Keyring) {
    this.#redis = redis;
    this.#keys = keys;
  }

  changesWrite(planId: string, changes: ChangeList): Write {
    return ["SET", KEYS.changes(planId), JSON.stringify({ v: 1, ...changes })];
  }

  async changes(planIds: readonly string[]): Promise<Map<string, ChangeList>> {
    const stored = planIds.length === 0 ? [] : await this.#redis.mget(planIds.map(KEYS.changes));
    return new Map(
      planIds.flatMap((id, index) => {
        const json = stored[index];
        return typeof json === "string" ? [[id, parseStored(StoredChanges, json, KEYS.changes(id))]] : [];
      }),
    );
  }

  /** Outputs are values, so they are stored encrypted. */
  outputsWrite(repositoryId: number, state: string, outputs: RecordedOutputs): Write {
    const sealed = seal(this.#keys, `outputs:${repositoryId}:${state}`, Buffer.from(JSON.stringify(outputs)));
    return ["HSET", KEYS.outputs(repositoryId), state, sealed.toString("base64")];
  }

  async outputs(repositoryId: number): Promise<RecordedOutputs[]> {
    const key = KEYS.outputs(repositoryId);
    return Object.entries(await this.#redis.hgetall(key)).map(([state, sealed]) => {
      const plain = unseal(this.#keys, `outputs:${repositoryId}:${state}`, Buffer.from(sealed, "base64"));
      if (plain === undefined)
        throw new Error("No key in PLANLOCK_KEY opens the recorded outputs. Add the older key to its list.");
      return parseStored(RecordedOutputs, plain.toString(), key);
    });
  }

  /** The next apply replaces a stack's outputs, so evidence has a copy of its own. */
  applyOutputsWrite(repositoryId: number, runId: string, outputs: RecordedOutputs, keepMs: number): Write {
    const sealed = seal(this.#keys, `apply-outputs:${repositoryId}:${runId}`, Buffer.from(JSON.stringify(outputs)));
    return ["SET", KEYS.applyOutputs(runId), sealed.toString("base64"), "PX", String(keepMs)];
  }

  async applyOutputs(repositoryId: number, runId: string): Promise<RecordedOutputs | "unreadable" | undefined> {
    const key = KEYS.applyOutputs(runId);
    const sealed = await this.#redis.get(key);
    if (sealed === null) return undefined;
    const plain = unseal(this.#keys, `apply-outputs:${repositoryId}:${runId}`, Buffer.from(sealed, "base64"));
    return plain === undefined ? "unreadable" : parseStored(RecordedOutputs, plain.toString(), key);
  }

  withheldWrite(repositoryId: number, stack: Stack, marks: readonly string[]): Write {
    const key = KEYS.withheld(repositoryId);
    if (marks.length === 0) return ["HDEL", key, stack.state];
    return ["HSET", key, stack.state, JSON.stringify({ v: 1, secrets: secretsOf(stack), marks })];
  }

  /** Marks lapse when the stack gives up a secret, or a value that was moved to `vars` could never be passed on. */
  async withheld(repositoryId: number, stack: Stack): Promise<string[]> {
    const key = KEYS.withheld(repositoryId);
    const stored = await this.#redis.hget(key, stack.state);
    if (stored === null) return [];
    const { secrets, marks } = parseStored(Withheld, stored, key);
    return secrets.every((name) => secretsOf(stack).includes(name)) ? marks : [];
  }
}
