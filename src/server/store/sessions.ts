import { createHash, randomBytes } from "node:crypto";
import type { Redis } from "ioredis";
import { z } from "zod";
import type { Keyring } from "../../config/environment/keyring.ts";
import { seal, unseal } from "../../protocol/artifacts/seal.ts";
import { KEYS } from "./keys.ts";
import { parseStored } from "./stored.ts";

const Session = z.object({ v: z.literal(1), login: z.string(), token: z.string() });
export type Session = Omit<z.infer<typeof Session>, "v">;

function keyOf(secret: string): string {
  return KEYS.session(createHash("sha256").update(secret).digest("hex"));
}

/** Who is signed in to the console. Redis holds neither a cookie's secret nor a readable token. */
export class Sessions {
  readonly #redis: Redis;
  readonly #keys: Keyring;

  constructor(redis: Redis, keys: Keyring) {
    this.#redis = redis;
    this.#keys = keys;
  }

  /** Resolves to the secret for the cookie. */
  async begin(session: Session, seconds: number): Promise<string> {
    const secret = randomBytes(32).toString("base64url");
    const key = keyOf(secret);
    const sealed = seal(this.#keys, key, Buffer.from(JSON.stringify({ v: 1, ...session })));
    await this.#redis.set(key, sealed.toString("base64"), "EX", seconds);
    return secret;
  }

  /** One that no listed key opens has ended. */
  async find(secret: string): Promise<Session | undefined> {
    const key = keyOf(secret);
    const sealed = await this.#redis.get(key);
    const plain = sealed === null ? undefined : unseal(this.#keys, key, Buffer.from(sealed, "base64"));
    return plain && parseStored(Session, plain.toString(), "A session");
  }

  async end(secret: string): Promise<void> {
    await this.#redis.del(keyOf(secret));
  }
}
