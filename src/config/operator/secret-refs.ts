import { isAbsolute } from "node:path";
import { z } from "zod";
import { DATABASE_SECRETS } from "../environment/database-address.ts";
import { refuse } from "../yaml/schema-issues.ts";

/** Where a secret's value is found, on the worker. */
export type SecretRef =
  | { kind: "env"; name: string }
  | { kind: "file"; path: string }
  | { kind: "vault"; path: string; field: string };

const REMEDY = "Write `env:NAME`, `file:/ABSOLUTE/PATH` or `vault:PATH#FIELD`.";

/** Handing one of these to a pull request's code would undo the sandbox. */
const OWN_VARIABLES = [
  ["PLANLOCK_KEY", "PLANLOCK_WORKER_TOKEN", "PLANLOCK_ENGINE_TOKEN", "PLANLOCK_METRICS_TOKEN"],
  ["PRIVATE_KEY", "WEBHOOK_SECRET", "GITHUB_CLIENT_SECRET"],
  ["REDIS_URL", "REDIS_PASSWORD", ...DATABASE_SECRETS],
  ["VAULT_TOKEN", "VAULT_ROLE_ID", "VAULT_SECRET_ID"],
].flat();

function parseRef(text: string): SecretRef | undefined {
  const [, name] = /^env:([A-Za-z_]\w*)$/.exec(text) ?? [];
  if (name !== undefined) return { kind: "env", name };
  const [, file] = /^file:(.+)$/.exec(text) ?? [];
  if (file !== undefined) return isAbsolute(file) ? { kind: "file", path: file } : undefined;
  const [, path, field] = /^vault:\/?([^#?\s]+)#(.+)$/.exec(text) ?? [];
  return path === undefined || field === undefined ? undefined : { kind: "vault", path, field };
}

export const secretRef = z.string(REMEDY).transform((text, context): SecretRef => {
  const ref = parseRef(text.trim());
  if (ref === undefined) return refuse(context, REMEDY);
  const own = ref.kind === "env" && OWN_VARIABLES.includes(ref.name);
  return own ? refuse(context, "Name a variable that is not one of Planlock's own secrets.") : ref;
});
