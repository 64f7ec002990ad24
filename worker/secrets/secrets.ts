import type { Environment } from "../../src/config/environment/environment.ts";
import { matchesRepository } from "../../src/config/operator/allowlist.ts";
import { coversStack, type Phase } from "../../src/config/operator/grants.ts";
import type { OperatorSettings, Secret } from "../../src/config/operator/operator.ts";
import type { SecretRef } from "../../src/config/operator/secret-refs.ts";
import { stackId } from "../../src/config/repository/stack-ids.ts";
import type { Settings } from "../../src/domain/stacks/stack.ts";
import type { Checked, Problem } from "../../src/domain/text/problem.ts";
import { code } from "../../src/domain/text/text.ts";
import { type Lookup, MAX_SECRET_BYTES, TOO_LARGE } from "./lookup.ts";
import { readSecretFile } from "./secret-file.ts";
import { fieldOf, Vault, type VaultEntry } from "./vault.ts";
import { RunLeases, type VaultToken } from "./vault-leases.ts";
import { vaultServer, vaultSignIn } from "./vault-settings.ts";

export interface SecretsRequest {
  repository: { owner: string; name: string };
  stack: { path: string; target?: { name: string } | null; settings: Settings };
  phase: Phase;
  /** For an apply, the plan's own values of `secret_vars`. Only the others are read, and need a grant. */
  planned?: Readonly<Record<string, string>> | undefined;
  /** The worker asks for its own use of ssh. Nothing else is given a deploy key. */
  forSsh?: true;
}

export interface ResolvedSecrets {
  /** `env`, and the phase's own. */
  environment: Record<string, string>;
  /** `secret_vars` by variable name, without `TF_VAR_`. */
  variables: Record<string, string>;
  /** All that the run must redact. */
  values: string[];
}

/** The operator's secrets. No value is kept between runs, so a rotation counts at once. */
export class Secrets {
  readonly #secrets: OperatorSettings["secrets"];
  readonly #environment: Environment;
  readonly #vault: Vault;
  readonly #leases: RunLeases;
  /** The names of the secrets that were read under a lease. */
  readonly #leased = new Set<string>();

  constructor(
    secrets: OperatorSettings["secrets"],
    environment: Environment,
    vault = new Vault(environment),
    leases = new RunLeases(() => {}),
  ) {
    this.#secrets = secrets;
    this.#environment = environment;
    this.#vault = vault;
    this.#leases = leases;
  }

  /** The same secrets for one run. Those that Vault leases to it stay alive until `release`. */
  forRun(log: { write(text: string): void }): Secrets {
    return new Secrets(this.#secrets, this.#environment, this.#vault, new RunLeases((text) => log.write(text)));
  }

  /** For a token of the run's own identity. It too is renewed until `release`, and then revoked. */
  keepVaultToken(holder: VaultToken): void {
    this.#leases.revokeAtEnd(holder);
    this.#leases.keepToken(holder, "The identity's Vault token");
  }

  release(): Promise<void> {
    return this.#leases.release();
  }

  /** For the process log at start. It refuses nothing, since a shared file may list another pool's secrets. */
  async warnings(): Promise<string[]> {
    const [name] = [...this.#secrets].find(([, { ref }]) => ref.kind === "vault") ?? [];
    if (name === undefined) return [];
    const server = vaultServer(this.#environment);
    const found = "fault" in server ? server : await vaultSignIn(this.#environment);
    return "fault" in found
      ? [`The secret ${code(name)} ${found.fault}. Runs that need a \`vault:\` secret will fail.`]
      : [];
  }

  /** Throws `SecretsUnreachable` when another attempt may work. */
  async resolve(request: SecretsRequest, signal: AbortSignal): Promise<Checked<ResolvedSecrets>> {
    const { environment, variables, needed } = needsOf(request);
    const entries = new Map<string, VaultEntry>();
    const values = new Map<string, string>();
    const problems: Problem[] = [];
    for (const name of needed) {
      const secret = this.#granted(name, request);
      const found = secret && usable(await this.#read(name, secret.ref, entries, signal));
      if (found === undefined) problems.push(notGranted(name, request));
      else if ("fault" in found) problems.push(unusable(name, found.fault));
      else values.set(name, found.value);
    }
    if (problems.length > 0) return { ok: false, problems };

    const filled = (pairs: [string, string][]): Record<string, string> =>
      Object.fromEntries(pairs.map(([variable, name]) => [variable, values.get(name) ?? ""]));
    const { planned = {} } = request;
    return {
      ok: true,
      value: {
        environment: filled(environment),
        variables: { ...planned, ...filled(variables) },
        values: [...new Set([...values.values(), ...Object.values(planned)])],
      },
    };
  }

  /** What `resolve` would refuse for want of a grant. It reads no value. */
  ungranted(request: SecretsRequest): Problem[] {
    return needsOf(request)
      .needed.filter((name) => this.#granted(name, request) === undefined)
      .map((name) => notGranted(name, request));
  }

  /** Refuses the variables that a plan keeps for its apply, if their values are revoked when this run ends. */
  leasedAmong(kept: Readonly<Record<string, string>>, { secretVars }: Settings): Problem[] {
    return Object.entries(secretVars)
      .filter(([variable, name]) => Object.hasOwn(kept, variable) && this.#leased.has(name))
      .map(([variable, name]) => ({
        summary: `The variable ${code(variable)} is stored with the plan, but Vault leases the secret ${code(name)} for one run, so the apply would get a revoked value.`,
        remedy:
          "Declare the variable with `ephemeral = true`, or pass the secret in `env`. Each run then gets its own.",
      }));
  }

  #granted(name: string, { repository, stack, phase, forSsh }: SecretsRequest): Secret | undefined {
    const secret = this.#secrets.get(name);
    if (secret?.isDeployKey && !forSsh) return undefined;
    if (secret === undefined || !coversStack(secret, stack)) return undefined;
    return secret.phases.includes(phase) && matchesRepository(secret.repos, repository) ? secret : undefined;
  }

  /** A run reads each path of Vault once, so that a key's id and its secret come from the same version. */
  async #read(name: string, ref: SecretRef, entries: Map<string, VaultEntry>, signal: AbortSignal): Promise<Lookup> {
    switch (ref.kind) {
      case "env": {
        const value = this.#environment[ref.name];
        return typeof value === "string" ? { value } : { fault: "is not set on this worker" };
      }
      case "file":
        return readSecretFile(ref.path);
      case "vault": {
        const entry = entries.get(ref.path) ?? (await this.#vault.read(ref.path, this.#leases, signal));
        entries.set(ref.path, entry);
        if ("leased" in entry && entry.leased) this.#leased.add(name);
        return fieldOf(entry, ref.field);
      }
    }
  }
}

type Named = [variable: string, secret: string][];
type Needs = { environment: Named; variables: Named; needed: string[] };

function needsOf({ phase, stack, planned = {} }: SecretsRequest): Needs {
  const { env, planEnv, applyEnv, secretVars } = stack.settings;
  const environment = Object.entries({ ...env, ...(phase === "plan" ? planEnv : applyEnv) });
  const variables = Object.entries(secretVars).filter(([name]) => !Object.hasOwn(planned, name));
  return { environment, variables, needed: [...new Set([...environment, ...variables].map(([, name]) => name))] };
}

function usable(found: Lookup): Lookup {
  if ("fault" in found) return found;
  if (found.value.trim() === "") return { fault: "is empty" };
  if (found.value.includes("\0")) return { fault: "holds a NUL character, which no variable can" };
  return Buffer.byteLength(found.value) > MAX_SECRET_BYTES ? TOO_LARGE : found;
}

/** The same whether or not the secret exists, so that a repository cannot learn the names of another's. */
function notGranted(name: string, { stack, phase }: SecretsRequest): Problem {
  return {
    summary: `No secret named ${code(name)} is granted to the ${phase} of ${code(stackId(stack.path, stack.target?.name ?? null))}.`,
    remedy:
      "Correct the name in planlock.yml (for an existing stack, on the default branch), or ask the operator to grant it " +
      `to this repository, stack and phase on the workers that ${phase} it. Until then no ${phase} can start.`,
  };
}

function unusable(name: string, fault: string): Problem {
  return {
    summary: `The secret ${code(name)} ${fault}.`,
    remedy: "Ask the operator to repair it, then comment `/plan`.",
  };
}
