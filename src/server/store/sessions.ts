import { createHash, randomBytes } from "node:crypto";
import { z } from "zod";
import type { Keyring } from "../../config/environment/keyring.ts";
import { seal, unseal } from "../../protocol/artifacts/seal.ts";
import { parseStored } from "./stored.ts";
import type { WorkingData } from "./working-data.ts";

const Session = z.object({ v: z.literal(1), login: z.string(), token: z.string() });
export type Session = Omit<z.infer<typeof Session>, "v">;

/** It is also what a session is sealed for, and so a stored format. */
function keyOf(secret: string): string {
  return `planlock:session:${createHash("sha256").update(secret).digest("hex")}`;
}

/** Who is signed in to the console. The database holds neither a cookie's secret nor a readable token. */
export class Sessions {
  readonly #data: WorkingData;
  readonly #keys: Keyring;

  constructor(data: WorkingData, keys: Keyring) {
    this.#data = data;
    this.#keys = keys;
  }

  /** Resolves to the secret for the cookie. */
  async begin(session: Session, seconds: number): Promise<string> {
    const secret = randomBytes(32).toString("base64url");
    const key = keyOf(secret);
    const sealed = seal(this.#keys, key, Buffer.from(JSON.stringify({ v: 1, ...session })));
    await this.#data.set("session", key, sealed.toString("base64"), seconds * 1000);
    return secret;
  }

  /** One that no listed key opens has ended. */
  async find(secret: string): Promise<Session | undefined> {
    const key = keyOf(secret);
    const sealed = await this.#data.get("session", key);
    const plain = sealed === undefined ? undefined : unseal(this.#keys, key, Buffer.from(sealed, "base64"));
    return plain && parseStored(Session, plain.toString(), "A session");
  }

  async end(secret: string): Promise<void> {
    await this.#data.remove("session", keyOf(secret));
  }
}
