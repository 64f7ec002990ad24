import { createHmac, hash, timingSafeEqual } from "node:crypto";
import { z } from "zod";
import { deriveKey, type Key, type Keyring } from "../../config/environment/keyring.ts";
import { AuditEvent } from "../../domain/audit/audit.ts";
import { parseJson } from "../json.ts";

/**
 * The audit log as it is stored and exported: lines of JSON, each ending in an HMAC of its own bytes and naming the
 * SHA-256 of the line before. That link needs no key, so a newer line vouches for those whose key has been retired.
 */

const Hash = z.string().regex(/^[0-9a-f]{64}$/);
const Signed = z.object({ v: z.literal(1), repositoryId: z.int(), key: z.string(), mac: Hash });

/** A place in the chain: an entry's number and hash. */
export const Position = z.object({ seq: z.int().nonnegative(), hash: Hash });
export type Position = z.infer<typeof Position>;

export const ORIGIN: Position = { seq: 0, hash: "0".repeat(64) };

/** All that verification reads of an entry, so that it can verify kinds of event that it does not know. */
export const Link = Signed.extend({ seq: z.int().positive(), prev: Hash, at: z.number(), kind: z.string() });
export type Link = z.infer<typeof Link>;

export const AuditEntry = Link.extend(AuditEvent.shape);
export type AuditEntry = z.infer<typeof AuditEntry>;

/** Pins both ends of a log. `trimmed` is the last entry that retention removed. */
export const Head = Signed.extend({
  kind: z.literal("head"),
  begunAt: z.number(),
  trimmed: Position,
  last: Position,
});
export type Head = z.infer<typeof Head>;
export type Extent = Pick<Head, "repositoryId" | "begunAt" | "trimmed" | "last">;

export type Signature = "valid" | "invalid" | "unknown-key";

export function sha256(content: string | Buffer): string {
  return hash("sha256", content);
}

export function formatPosition(position: Position): string {
  return `${position.seq}:${position.hash}`;
}

export function parsePosition(text: string): Position | undefined {
  const [, seq, digest] = /^(\d+):(\w+)$/.exec(text.trim().toLowerCase()) ?? [];
  return Position.safeParse({ seq: Number(seq), hash: digest }).data;
}

function ending(key: Buffer, body: string): string {
  return `,"mac":"${createHmac("sha256", key).update(body).digest("hex")}"}`;
}

function identify(key: Key): [id: string, derived: Buffer] {
  const derived = deriveKey(key, "audit-chain");
  return [sha256(derived).slice(0, 12), derived];
}

export class ChainKeys {
  readonly currentId: string;
  readonly #current: Buffer;
  readonly #all: ReadonlyMap<string, Buffer>;

  constructor(keys: Keyring) {
    [this.currentId, this.#current] = identify(keys[0]);
    this.#all = new Map(keys.map(identify));
  }

  entryLine(repositoryId: number, after: Position, event: AuditEvent): string {
    return this.#sign({ seq: after.seq + 1, ...event, repositoryId, prev: after.hash });
  }

  headLine({ repositoryId, begunAt, trimmed, last }: Extent): string {
    return this.#sign({ v: 1, kind: "head", repositoryId, begunAt, trimmed, last });
  }

  check(line: string, keyId: string): Signature {
    const key = this.#all.get(keyId);
    if (key === undefined) return "unknown-key";
    const cut = line.lastIndexOf(',"mac":"');
    const [given, expected] = [Buffer.from(line.slice(cut)), Buffer.from(ending(key, line.slice(0, cut)))];
    return given.length === expected.length && timingSafeEqual(given, expected) ? "valid" : "invalid";
  }

  /** Undefined unless one of these keys signed it for that repository. */
  openHead(line: string | null, repositoryId: number): Head | undefined {
    if (line === null) return undefined;
    const head = parseJson(Head, line);
    return head?.repositoryId === repositoryId && this.check(line, head.key) === "valid" ? head : undefined;
  }

  #sign(fields: object): string {
    const body = JSON.stringify({ ...fields, key: this.currentId }).slice(0, -1);
    return body + ending(this.#current, body);
  }
}
