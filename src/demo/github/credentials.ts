import { generateKeyPair, randomBytes, type KeyObject, type KeyPairKeyObjectResult } from "node:crypto";
import { promisify } from "node:util";
import { jwtVerify } from "jose";
import { z } from "zod";
import { Authorizations } from "./oauth.ts";
import type { Grants } from "./permissions.ts";
import type { Installation, RepositoryRecord } from "./records.ts";

const JWT_SECONDS = 600;
export const TOKEN_MILLISECONDS = 3_600_000;
const claimsSchema = z.object({ iss: z.union([z.string(), z.int()]), iat: z.int(), exp: z.int() });

export interface Token {
  readonly secret: string;
  readonly installation: Installation;
  readonly permissions: Grants;
  /** Undefined when the token covers the whole installation. */
  readonly repositories: readonly RepositoryRecord[] | undefined;
  readonly expiresAt: number;
}

export function generateAppKeys(): Promise<KeyPairKeyObjectResult> {
  return promisify(generateKeyPair)("rsa", { modulusLength: 2048 });
}

/** Credentials age by the real clock, because that is the one their holders read. */
export class Credentials {
  readonly authorizations = new Authorizations();
  /** By secret. */
  readonly tokens = new Map<string, Token>();
  #appId: number | undefined;
  #publicKey: KeyObject | undefined;

  /** Whatever an earlier App held stops working. */
  trust(appId: number, publicKey: KeyObject): void {
    this.#appId = appId;
    this.#publicKey = publicKey;
    for (const secret of this.tokens.keys()) if (secret.startsWith("ghs_")) this.tokens.delete(secret);
    this.authorizations.renew();
  }

  /** Why this JWT does not stand for the App, if it does not [D generating-a-json-web-token-jwt-for-a-github-app]. */
  async jwtRefusal(jwt: string): Promise<string | undefined> {
    const key = this.#publicKey;
    const verified = key && (await jwtVerify(jwt, key, { algorithms: ["RS256"] }).catch(() => undefined));
    const claims = claimsSchema.safeParse(verified?.payload).data;
    const now = Date.now() / 1000;
    if (!claims) return "A JSON web token could not be decoded";
    if (String(claims.iss) !== String(this.#appId)) return "'Issuer' claim ('iss') must be the App's id";
    if (claims.iat > now) return "'Issued at' claim ('iat') is in the future";
    if (claims.exp > now + JWT_SECONDS) return "'Expiration time' claim ('exp') is too far in the future";
    return undefined;
  }

  /** An installation token lasts an hour, and reads `ghs_APPID_JWT` [API apps/create-installation-access-token]. */
  mint(scope: Pick<Token, "installation" | "permissions" | "repositories">): Token {
    const parts = [27, 288, 64].map((bytes) => randomBytes(bytes).toString("base64url"));
    const token = {
      ...scope,
      secret: `ghs_${this.#appId}_${parts.join(".")}`,
      expiresAt: Date.now() + TOKEN_MILLISECONDS,
    };
    this.tokens.set(token.secret, token);
    return token;
  }

  token(secret: string): Token | undefined {
    const token = this.tokens.get(secret);
    return token && token.expiresAt > Date.now() ? token : undefined;
  }
}

export function covers(token: Token, repository: RepositoryRecord): boolean {
  const named = token.repositories?.some(({ id }) => id === repository.id) ?? true;
  return token.installation === repository.installation && named;
}
