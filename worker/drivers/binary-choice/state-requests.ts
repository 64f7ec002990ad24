import { posix } from "node:path";
import { z } from "zod";
import type { Variables } from "../site.ts";
import type { StateRequest } from "./get-state.ts";

type Config = Readonly<Record<string, unknown>>;

/** A setting that `init` recorded as null or empty is not set. */
function text(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

export function httpRequest(config: Config, variables: Variables): StateRequest | undefined {
  const setting = (name: string): string | undefined =>
    text(config[name]) ?? text(variables[`TF_HTTP_${name.toUpperCase()}`]);
  const [url, username] = [setting("address"), setting("username")];
  if (url === undefined) return undefined;
  const options = {
    headers: z.record(z.string(), z.string()).safeParse(config.headers).data,
    ...(username !== undefined && { auth: `${username}:${setting("password") ?? ""}` }),
    ca: setting("client_ca_certificate_pem"),
    cert: setting("client_certificate_pem"),
    key: setting("client_private_key_pem"),
    rejectUnauthorized: config.skip_cert_verification !== true,
  };
  return { url, options };
}

const Signed = z.object({
  protocol: z.string(),
  hostname: z.string(),
  port: z.number().optional(),
  path: z.string(),
  query: z.record(z.string(), z.string()),
  headers: z.record(z.string(), z.string()),
});

/**
 * Only with keys that the stack itself is given. The SDK builds and signs the request, and is handed nothing to send
 * it with, so the worker asks no address and lends none of its own credentials.
 */
export async function s3Request(
  config: Config,
  variables: Variables,
  workspace: string,
): Promise<StateRequest | undefined> {
  const setting = (value: unknown, ...names: string[]): string | undefined =>
    [value, ...names.map((name) => variables[name])].map(text).find(Boolean);
  const accessKeyId = setting(config.access_key, "AWS_ACCESS_KEY_ID");
  const secretAccessKey = setting(config.secret_key, "AWS_SECRET_ACCESS_KEY");
  const sessionToken = setting(config.token, "AWS_SESSION_TOKEN");
  const region = setting(config.region, "AWS_REGION", "AWS_DEFAULT_REGION");
  const [Bucket, key] = [text(config.bucket), text(config.key)];
  if (!accessKeyId || !secretAccessKey || !region || !Bucket || !key) return undefined;
  const own = z.object({ s3: z.string() }).safeParse(config.endpoints).data?.s3 ?? config.endpoint;
  const endpoint = setting(own, "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL");
  const prefix = typeof config.workspace_key_prefix === "string" ? config.workspace_key_prefix : "env:";

  const { GetObjectCommand, S3Client } = await import("@aws-sdk/client-s3");
  let signed: z.infer<typeof Signed> | undefined;
  const client = new S3Client({
    region,
    ...(endpoint && { endpoint: endpoint.includes("://") ? endpoint : `https://${endpoint}` }),
    ignoreConfiguredEndpointUrls: true,
    defaultsMode: "standard",
    disableS3ExpressSessionAuth: true,
    forcePathStyle: config.use_path_style === true || config.force_path_style === true,
    credentials: { accessKeyId, secretAccessKey, ...(sessionToken && { sessionToken }) },
    maxAttempts: 1,
    requestHandler: {
      handle(request: unknown): Promise<never> {
        signed = Signed.safeParse(request).data;
        return Promise.reject(new Error("The sandbox sends it."));
      },
    },
  });
  const Key = workspace === "default" ? key : posix.join(prefix, workspace, key);
  await client.send(new GetObjectCommand({ Bucket, Key })).catch(() => {});
  if (signed === undefined) return undefined;
  const { protocol, hostname, port, path, query, headers } = signed;
  const origin = `${protocol}//${hostname}${port === undefined ? "" : `:${port}`}`;
  return { url: `${origin}${path}?${new URLSearchParams(query).toString()}`, options: { headers } };
}
