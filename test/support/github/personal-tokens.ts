import { randomBytes } from "node:crypto";
import { type Credentials, TOKEN_MILLISECONDS } from "../../../src/demo/github/credentials.ts";
import { withMetadata } from "../../../src/demo/github/permissions.ts";
import { roleOf, type RepositoryRecord } from "../../../src/demo/github/records.ts";

declare module "../../../src/demo/github/credentials.ts" {
  interface Token {
    /** Set for a person's own token. */
    readonly user?: string;
  }
}

/** A person's own token for one repository, good for git and the API as far as their role goes. */
export function mintPersonalToken(credentials: Credentials, user: string, repository: RepositoryRecord): string {
  const level = ["admin", "maintain", "write"].includes(roleOf(repository, user)) ? "write" : "read";
  const secret = `ghp_${randomBytes(27).toString("base64url")}`;
  credentials.tokens.set(secret, {
    secret,
    user,
    installation: repository.installation,
    permissions: withMetadata({ contents: level, pull_requests: level }),
    repositories: [repository],
    expiresAt: Date.now() + TOKEN_MILLISECONDS,
  });
  return secret;
}

export function isPersonal({ tokens, authorizations }: Credentials, secret: string): boolean {
  return tokens.get(secret)?.user !== undefined || authorizations.holder(secret) !== undefined;
}
