import { z } from "zod";
import { type Checked, refusal } from "../../src/domain/text/problem.ts";
import { code } from "../../src/domain/text/text.ts";
import type { Credentials } from "../../src/protocol/runs/identity.ts";
import type { Variables } from "../drivers/site.ts";
import { ExplainedFault } from "../faults.ts";
import type { Run } from "../runs/run.ts";
import { SecretsUnreachable } from "../secrets/lookup.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { SignedIn } from "../secrets/vault.ts";
import { askVault, parseReply } from "../secrets/vault-request.ts";

const TIMEOUT_MS = 10_000;
const Errors = z.object({ errors: z.array(z.string()) });

/**
 * Vault's provider takes a JWT only from a block in the stack's code, which would also fix the role in the plan. So the
 * worker signs in, and the run gets Vault's own token, which is renewed until the run ends and then revoked.
 */
export async function signInToVault(
  { token: jwt, address, namespace, mount, role }: NonNullable<Credentials["vault"]>,
  { log, redactor }: Run,
  secrets: Secrets,
  signal: AbortSignal,
): Promise<Checked<Variables>> {
  const server = { api: `${address}/v1/`, namespace, timeoutMs: TIMEOUT_MS };
  const reply = await askVault(server, `auth/${mount}/login`, { body: { role, jwt } }, signal).catch((fault) => {
    if (!(fault instanceof SecretsUnreachable)) throw fault;
    throw new ExplainedFault(
      "The Vault of the stack's identity cannot be reached, is not trusted, or is sealed.",
      "Ask the operator to check Vault, and `vault.address` under `identities`.",
    );
  });
  const auth = reply.status === 200 ? parseReply(SignedIn, reply.text)?.auth : undefined;
  if (auth === undefined) {
    log.write(`Vault answered ${reply.status}: ${parseReply(Errors, reply.text)?.errors.join("; ") ?? ""}`);
    return refusal(
      `Vault does not let the run's token sign in as ${code(role)}.`,
      "The run log has Vault's reason. Ask the operator to compare the role with what `planlock doctor` prints.",
    );
  }
  redactor.add(auth.client_token);
  secrets.keepVaultToken({ server, token: auth.client_token });
  const value = {
    VAULT_ADDR: address,
    ...(namespace !== undefined && { VAULT_NAMESPACE: namespace }),
    VAULT_TOKEN: auth.client_token,
    // The provider's own child token would need a policy for making one, and would end after 20 minutes.
    TERRAFORM_VAULT_SKIP_CHILD_TOKEN: "true",
  };
  return { ok: true, value };
}
