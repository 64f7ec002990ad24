import type { Credentials } from "../../src/protocol/runs/identity.ts";
import type { Variables } from "../drivers/site.ts";
import type { TokenFiles } from "./token-files.ts";

/*
 * The files and variables by which each cloud's own libraries find a token. No role is named anywhere else, so a plan
 * file holds none, and is applied under another than it was made with.
 */

type Of<Cloud extends keyof Credentials> = NonNullable<Credentials[Cloud]>;

export function awsVariables({ token, role, session }: Of<"aws">, files: TokenFiles): Variables {
  return {
    AWS_ROLE_ARN: role,
    AWS_ROLE_SESSION_NAME: session,
    AWS_WEB_IDENTITY_TOKEN_FILE: files.write("aws-token", token),
  };
}

export function gcpVariables({ token, provider, serviceAccount }: Of<"gcp">, files: TokenFiles): Variables {
  const configuration = {
    type: "external_account",
    audience: `//iam.googleapis.com/${provider}`,
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: "https://sts.googleapis.com/v1/token",
    credential_source: { file: files.write("gcp-token", token), format: { type: "text" } },
    ...(serviceAccount !== undefined && {
      service_account_impersonation_url: `https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/${serviceAccount}:generateAccessToken`,
    }),
  };
  const file = files.write("gcp.json", JSON.stringify(configuration));
  // The second is for `gcloud`, which a hook or a Kubernetes provider may run.
  return { GOOGLE_APPLICATION_CREDENTIALS: file, CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE: file };
}

/**
 * The `ARM_` variables are for the providers and the backend, and the `AZURE_` ones for Azure's SDKs. Given
 * `ARM_OIDC_TOKEN_FILE_PATH`, the providers would read it once and fail an hour into an apply, so they get an address.
 */
export function azureVariables(
  { token, tenantId, clientId, subscriptionId }: Of<"azure">,
  files: TokenFiles,
  endpoint: { url: string; secret: string },
): Variables {
  return {
    ARM_USE_OIDC: "true",
    ARM_TENANT_ID: tenantId,
    ARM_CLIENT_ID: clientId,
    ...(subscriptionId !== undefined && { ARM_SUBSCRIPTION_ID: subscriptionId }),
    ARM_OIDC_REQUEST_URL: endpoint.url,
    ARM_OIDC_REQUEST_TOKEN: endpoint.secret,
    AZURE_TENANT_ID: tenantId,
    AZURE_CLIENT_ID: clientId,
    AZURE_FEDERATED_TOKEN_FILE: files.write("azure-token", token),
  };
}
