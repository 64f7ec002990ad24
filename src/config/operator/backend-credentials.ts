import type { z } from "zod";
import type { Json } from "../repository/placeholders.ts";
import { refuse } from "../yaml/schema-issues.ts";

/** Each setting that is a credential, with the variables that the backends read in its place. */
const CREDENTIALS = new Map([
  ["access_key", "`AWS_ACCESS_KEY_ID` (s3), `ARM_ACCESS_KEY` (azurerm) or `ALICLOUD_ACCESS_KEY` (oss)"],
  ["secret_key", "`AWS_SECRET_ACCESS_KEY` (s3), `ALICLOUD_SECRET_KEY` (oss) or `TENCENTCLOUD_SECRET_KEY` (cos)"],
  ["secret_id", "`TENCENTCLOUD_SECRET_ID`"],
  ["token", "`AWS_SESSION_TOKEN` (s3), `KUBE_TOKEN` (kubernetes) or `TF_TOKEN_<host>` (remote)"],
  ["security_token", "`ALICLOUD_SECURITY_TOKEN` (oss) or `TENCENTCLOUD_SECURITY_TOKEN` (cos)"],
  ["sse_customer_key", "`AWS_SSE_CUSTOMER_KEY`"],
  ["web_identity_token", "`AWS_WEB_IDENTITY_TOKEN`"],
  ["password", "`TF_HTTP_PASSWORD` (http) or `KUBE_PASSWORD` (kubernetes)"],
  ["client_private_key_pem", "`TF_HTTP_CLIENT_PRIVATE_KEY_PEM`"],
  ["authorization", "`TF_HTTP_USERNAME` and `TF_HTTP_PASSWORD`"],
  ["sas_token", "`ARM_SAS_TOKEN`"],
  ["client_secret", "`ARM_CLIENT_SECRET`"],
  ["client_certificate_password", "`ARM_CLIENT_CERTIFICATE_PASSWORD`"],
  ["oidc_token", "`ARM_OIDC_TOKEN`"],
  ["oidc_request_token", "`ARM_OIDC_REQUEST_TOKEN`"],
  ["credentials", "`GOOGLE_BACKEND_CREDENTIALS`"],
  ["access_token", "`GOOGLE_OAUTH_ACCESS_TOKEN` (gcs) or `CONSUL_HTTP_TOKEN` (consul)"],
  ["encryption_key", "`GOOGLE_ENCRYPTION_KEY`"],
  ["http_auth", "`CONSUL_HTTP_AUTH`"],
  ["client_key", "`KUBE_CLIENT_KEY_DATA`"],
  ["private_key", "the variable that the backend reads"],
  ["private_key_password", "the variable that the backend reads"],
]);

const PASSWORD_IN_URL = /:\/\/[^/:@\s]{0,200}:[^/\s]{1,2000}@/;
const SECRET_PARAMETER = /(?:^|[\s?&;])(?:(?:ssl)?password|(?:access_|private_)?token|sig)\s*=/i;

function variableInside(setting: string): string {
  if (setting === "conn_str") return "`PGPASSWORD`";
  if (setting.endsWith("_proxy")) return "`HTTPS_PROXY` or `HTTP_PROXY`";
  return setting.endsWith("address")
    ? "`TF_HTTP_USERNAME` and `TF_HTTP_PASSWORD`"
    : "the variable that the backend reads";
}

/** The binary copies backend settings into the plan file, and the apply would then use the plan's credentials. */
export function checkBackend(value: Json, context: z.RefinementCtx, path: string[] = []): void {
  if (value === null || value === "") return;
  const setting = path.at(-1) ?? "";
  const found = (predicate: string, variables: string): void => {
    const remedy = `Take it out, and use \`env\` to give a secret as ${variables}. If it was real, revoke it.`;
    refuse(context, remedy, `${predicate}, which would be stored in the plan file`, path);
  };

  const variables = CREDENTIALS.get(setting.toLowerCase());
  if (variables !== undefined) found("is a credential", variables);
  else if (typeof value === "object") {
    for (const [key, item] of Object.entries(value)) checkBackend(item, context, [...path, key]);
  } else if (typeof value === "string" && (PASSWORD_IN_URL.test(value) || SECRET_PARAMETER.test(value))) {
    found("holds a password or a token", variableInside(setting));
  }
}
