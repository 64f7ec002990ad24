import { type Environment, given } from "../../src/config/environment/environment.ts";
import { code } from "../../src/domain/text/text.ts";
import type { Lookup } from "./lookup.ts";
import { readSecretFile } from "./secret-file.ts";

export const SERVICE_ACCOUNT_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const METHODS = ["VAULT_TOKEN", "VAULT_TOKEN_FILE", "VAULT_ROLE_ID", "VAULT_KUBERNETES_ROLE"] as const;
const HEADER_VALUE = /^[!-~]+$/;

export interface VaultServer {
  /** Ends in `/v1/`. */
  api: string;
  namespace: string | undefined;
  timeoutMs: number;
}

export type SignIn = { token: string } | { mount: string; body: Record<string, string | undefined> };

function misconfigured(what: string): { fault: string } {
  return { fault: `is in Vault, and on this worker ${what}` };
}

/** There is no default address: a token goes only where the operator said. */
export function vaultServer(environment: Environment): VaultServer | { fault: string } {
  const address = given(environment, "VAULT_ADDR");
  if (address === undefined) return misconfigured("`VAULT_ADDR` is not set");
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol) || `${url.username}${url.password}${url.search}${url.hash}` !== "") {
    return misconfigured("`VAULT_ADDR` is not a plain `https://` or `http://` address");
  }
  const namespace = given(environment, "VAULT_NAMESPACE");
  if (namespace !== undefined && !HEADER_VALUE.test(namespace)) return misconfigured("`VAULT_NAMESPACE` is not valid");
  const [, seconds] = /^([1-9]\d{0,2})s?$/.exec(given(environment, "VAULT_CLIENT_TIMEOUT") ?? "10") ?? [];
  if (seconds === undefined) return misconfigured("`VAULT_CLIENT_TIMEOUT` is not from 1 to 999 seconds");
  return { api: url.href.replace(/\/*$/, "/v1/"), namespace, timeoutMs: Number(seconds) * 1000 };
}

/** Files are read each time, since agents and Kubernetes replace them. */
export async function vaultSignIn(environment: Environment): Promise<SignIn | { fault: string }> {
  const get = (name: string): string | undefined => given(environment, name);
  const fromFile = async (name: string, path = get(name) ?? ""): Promise<Lookup> => {
    const found = await readSecretFile(path);
    return "value" in found ? { value: found.value.trim() } : misconfigured(`${code(name)} cannot be read`);
  };
  const eitherOf = async (name: string): Promise<Lookup> =>
    get(`${name}_FILE`) === undefined ? { value: get(name) ?? "" } : fromFile(`${name}_FILE`);

  const [method, rival] = METHODS.filter((name) => get(name) !== undefined);
  if (method === undefined) return misconfigured(`none of ${METHODS.map(code).join(", ")} is set`);
  if (rival !== undefined) return misconfigured(`both ${code(method)} and ${code(rival)} are set`);
  const mount = get("VAULT_AUTH_MOUNT")?.replace(/^\/?(auth\/)?|\/$/g, "");
  switch (method) {
    case "VAULT_TOKEN":
    case "VAULT_TOKEN_FILE": {
      const token = await eitherOf("VAULT_TOKEN");
      if ("fault" in token) return token;
      return HEADER_VALUE.test(token.value) ? { token: token.value } : misconfigured(`${code(method)} gives no token`);
    }
    case "VAULT_ROLE_ID": {
      const id = await eitherOf("VAULT_SECRET_ID");
      if ("fault" in id) return id;
      return { mount: mount ?? "approle", body: { role_id: get(method), secret_id: id.value || undefined } };
    }
    case "VAULT_KUBERNETES_ROLE": {
      const name = "VAULT_KUBERNETES_TOKEN_FILE";
      const jwt = await fromFile(name, get(name) ?? SERVICE_ACCOUNT_TOKEN);
      return "fault" in jwt ? jwt : { mount: mount ?? "kubernetes", body: { role: get(method), jwt: jwt.value } };
    }
  }
}
