import { posix } from "node:path";
import { UNKNOWN } from "../hcl/values.ts";

/**
 * An attribute by its dotted name, or an environment variable as `$NAME`: undefined when it is not set, and with
 * UNKNOWN in it when it cannot be known.
 */
export type Attribute = (name: string) => string | undefined;

const SECRET = /pass|secret|token|credential|signature|^sig$|_key$|auth|^user/i;

/**
 * What says where a backend keeps a workspace's state, with defaults filled in. A part that is missing, and so
 * comes from somewhere else, is UNKNOWN.
 */
export function locate(type: string, get: Attribute, names: readonly string[], workspace: string): string[] {
  const first = (...sources: string[]): string | undefined => sources.map(get).find((value) => value !== undefined);
  const need = (...sources: string[]): string => first(...sources) ?? UNKNOWN;
  const named = workspace !== "default";
  const prefixed = (prefix: string, key: string): string => (named ? posix.join(prefix, workspace, key) : key);
  switch (type) {
    case "s3": {
      const host = hostOf(
        first("endpoints.s3", "endpoint", "$AWS_ENDPOINT_URL_S3", "$AWS_S3_ENDPOINT", "$AWS_ENDPOINT_URL") ?? "",
      );
      const key = prefixed(get("workspace_key_prefix") ?? "env:", need("key"));
      return [type, host.endsWith(".amazonaws.com") ? "" : host, need("bucket"), key];
    }
    case "gcs":
      return [type, need("bucket"), posix.join("/", get("prefix") ?? "", workspace)];
    case "azurerm":
      return [type, need("storage_account_name"), need("container_name"), need("key"), workspace];
    case "http":
      return [type, withoutCredentials(need("address", "$TF_HTTP_ADDRESS")), workspace];
    case "pg":
      return [
        type,
        database(need("conn_str", "$PG_CONN_STR"), ["$PGHOST", "$PGPORT", "$PGDATABASE"].map(get)),
        first("schema_name", "$PG_SCHEMA_NAME") ?? "terraform_remote_state",
        first("table_name", "$PG_TABLE_NAME") ?? "states",
        workspace,
      ];
    case "consul": {
      const host = hostOf(first("address", "$CONSUL_HTTP_ADDR") ?? "");
      return [type, host, get("datacenter") ?? "", need("path"), workspace];
    }
    case "kubernetes": {
      const context = first("config_context_cluster", "$KUBE_CTX_CLUSTER", "config_context", "$KUBE_CTX");
      const cluster = hostOf(first("host", "$KUBE_HOST") ?? "") || (context ?? "");
      return [type, cluster, first("namespace", "$KUBE_NAMESPACE") ?? "default", need("secret_suffix"), workspace];
    }
    case "oss":
    case "cos": {
      const prefix = get("prefix") ?? (type === "oss" ? "env:" : "");
      return [type, need("bucket"), prefix, get("key") ?? "terraform.tfstate", workspace];
    }
    case "oci": {
      const key = prefixed(get("workspace_key_prefix") ?? "tf-state-env", get("key") ?? "terraform.tfstate");
      return [type, need("namespace"), need("bucket"), key];
    }
    case "cloud":
    case "remote": {
      const name = get("workspaces.name") ?? (get("workspaces.prefix") ?? "") + (named ? workspace : UNKNOWN);
      // The `remote` backend reads neither variable.
      const cloud = (variable: string): string[] => (type === "cloud" ? [variable] : []);
      const host = first("hostname", ...cloud("$TF_CLOUD_HOSTNAME")) ?? "app.terraform.io";
      return ["remote", host.toLowerCase(), need("organization", ...cloud("$TF_CLOUD_ORGANIZATION")), name];
    }
    case "local":
      return [type, localPath(get, workspace)];
    default: {
      const settings = names.filter((name) => !SECRET.test(name)).map((name) => withoutCredentials(need(name)));
      return [type, UNKNOWN, workspace, ...settings];
    }
  }
}

export function localPath(get: Attribute, workspace: string): string {
  return workspace === "default"
    ? posix.normalize(get("path") ?? "terraform.tfstate")
    : posix.join(get("workspace_dir") ?? "terraform.tfstate.d", workspace, "terraform.tfstate");
}

function urlOf(text: string): URL | null {
  return text.includes("://") && !text.includes(UNKNOWN) && URL.canParse(text) ? new URL(text) : null;
}

function hostOf(address: string): string {
  return urlOf(address)?.host ?? withoutCredentials(address).toLowerCase();
}

function withoutCredentials(address: string): string {
  const url = urlOf(address);
  if (url === null) return address.replace(/\/\/[^/@]*@/, "//");
  const query = [...url.searchParams].filter(([name]) => !SECRET.test(name) || /^(state|object)_key$/i.test(name));
  const pairs = query.map((pair) => pair.join("=")).toSorted();
  return `${url.host}${url.pathname}?${pairs.join("&")}`;
}

/** A URL, or `key=value` words. The environment gives what they leave out. */
function database(connection: string, [envHost, envPort, envName]: readonly (string | undefined)[]): string {
  const url = urlOf(connection);
  if (url === null && connection.includes("://")) return withoutCredentials(connection).replace(/\?.*/s, "");
  if (url === null && !connection.includes("=")) return UNKNOWN;
  const word = (name: string): string | undefined =>
    url === null
      ? new RegExp(`(?:^|\\s)${name}\\s*=\\s*'?([^\\s']+)`).exec(connection)?.[1]
      : (url.searchParams.get(name) ?? undefined);
  const host = word("host") ?? (url?.hostname || envHost || UNKNOWN);
  return `${host.toLowerCase()}:${word("port") ?? (url?.port || envPort || "5432")}/${word("dbname") ?? (url?.pathname.slice(1) || envName || UNKNOWN)}`;
}

/** Each backend type with settings that only it has together. The first match wins. */
const TYPICAL_SETTINGS = [
  ["azurerm", "storage_account_name"],
  ["azurerm", "container_name"],
  ["s3", "bucket", "key"],
  ["gcs", "bucket", "prefix"],
  ["pg", "conn_str"],
  ["pg", "schema_name"],
  ["kubernetes", "secret_suffix"],
  ["remote", "organization"],
  ["consul", "address", "path"],
  ["http", "address"],
  ["local", "path"],
  ["local", "workspace_dir"],
  ["s3", "key"],
  ["gcs", "prefix"],
  ["s3", "bucket"],
] as const;

/**
 * Guesses the type of a backend whose block is inside a package. Without a type, every setting, even `encrypt`, would
 * count as part of the state's address.
 */
export function typeSuggestedBy(names: readonly string[]): string {
  return TYPICAL_SETTINGS.find(([, ...needed]) => needed.every((name) => names.includes(name)))?.[0] ?? UNKNOWN;
}
