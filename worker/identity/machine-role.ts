import { isIP } from "node:net";
import { type Environment, given } from "../../src/config/environment/environment.ts";
import type { MachineRole } from "../../src/config/operator/identities.ts";
import { type Checked, refusal } from "../../src/domain/text/problem.ts";
import { code } from "../../src/domain/text/text.ts";
import type { Credentials } from "../../src/protocol/runs/identity.ts";
import type { Variables } from "../drivers/site.ts";
import { readSecretFile } from "../secrets/secret-file.ts";

const METADATA = "169.254.169.254";
const ECS_AGENT = "169.254.170.2";

/** What a run needs to act as its worker's machine. */
export interface LentRole extends Pick<Credentials, "aws" | "azure"> {
  variables?: Variables;
  /** The text of the file that each of these variables is to name. */
  files?: Variables;
  /** Where the role is fetched from, which the network limit closes to other runs. */
  endpoint?: { address: string; port: number } | undefined;
  /** To redact. */
  secret?: string;
}

/** The variables that the platform gives a machine with such a role. A `_FILE` holds a token that it renews. */
const NEEDS: Readonly<Record<MachineRole, readonly string[]>> = {
  irsa: ["AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"],
  "eks-pod-identity": ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
  ecs: ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
  ec2: [],
  gke: [],
  gce: [],
  aks: ["AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE"],
  "azure-vm": [],
};

function endpointOf(address: string): LentRole["endpoint"] {
  const url = URL.parse(address);
  const host = url?.hostname.replace(/^\[|\]$/g, "") ?? "";
  return isIP(host) === 0
    ? undefined
    : { address: host, port: Number(url?.port || (url?.protocol === "https:" ? 443 : 80)) };
}

function lent(role: MachineRole, get: (name: string) => string, token: string, runId: string): LentRole {
  switch (role) {
    case "irsa":
      return { aws: { token, role: get("AWS_ROLE_ARN"), session: `planlock-${runId}` }, secret: token };
    case "eks-pod-identity": {
      const address = get("AWS_CONTAINER_CREDENTIALS_FULL_URI");
      return {
        variables: { AWS_CONTAINER_CREDENTIALS_FULL_URI: address },
        files: { AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: token },
        endpoint: endpointOf(address),
        secret: token,
      };
    }
    case "ecs": {
      const secret = get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
      const endpoint = { address: ECS_AGENT, port: 80 };
      return { variables: { AWS_CONTAINER_CREDENTIALS_RELATIVE_URI: secret }, endpoint, secret };
    }
    case "ec2": {
      const isIPv6 = get("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE").toLowerCase() === "ipv6";
      const address = get("AWS_EC2_METADATA_SERVICE_ENDPOINT") || `http://${isIPv6 ? "[fd00:ec2::254]" : METADATA}`;
      return { variables: { AWS_EC2_METADATA_SERVICE_ENDPOINT: address }, endpoint: endpointOf(address) };
    }
    case "gke":
    case "gce": {
      // By its address, which no proxy is asked for.
      const host = get("GCE_METADATA_HOST") || METADATA;
      return { variables: { GCE_METADATA_HOST: host }, endpoint: endpointOf(`http://${host}`) };
    }
    case "aks": {
      const authority = get("AZURE_AUTHORITY_HOST");
      return {
        azure: { token, tenantId: get("AZURE_TENANT_ID"), clientId: get("AZURE_CLIENT_ID") },
        variables: authority === "" ? {} : { AZURE_AUTHORITY_HOST: authority },
        secret: token,
      };
    }
    case "azure-vm":
      return { variables: { ARM_USE_MSI: "true" }, endpoint: { address: METADATA, port: 80 } };
  }
}

/** The worker asks no service: it hands on what the platform gave it. Its own token files stay hidden from runs. */
export async function lendMachineRole(
  role: MachineRole,
  environment: Environment,
  runId: string,
): Promise<Checked<LentRole>> {
  const get = (name: string): string => given(environment, name) ?? "";
  const lacks = (what: string): Checked<never> =>
    refusal(
      `The stack's identity is the worker's own role (${code(role)}), and on this worker ${what}.`,
      "Ask the operator to give that role to every worker of the pool, or to correct `machine` under `identities`.",
    );
  const missing = NEEDS[role].find((name) => get(name) === "");
  if (missing !== undefined) return lacks(`${code(missing)} is not set`);
  const file = NEEDS[role].find((name) => name.endsWith("_FILE"));
  const token = file === undefined ? { value: "" } : await readSecretFile(get(file));
  if ("fault" in token) return lacks(`${code(file ?? "")} cannot be read`);
  return { ok: true, value: lent(role, get, token.value.trim(), runId) };
}
