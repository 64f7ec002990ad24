import type { S3ClientConfig } from "@aws-sdk/client-s3";
import { type Environment, given } from "../../config/environment/environment.ts";
import { proxyAgentFor } from "../../config/network/proxy-agents.ts";

export interface Bucket {
  bucket: string;
  prefix: string;
}

function endpointOf(environment: Environment): string | undefined {
  return given(environment, "AWS_ENDPOINT_URL_S3") ?? given(environment, "AWS_ENDPOINT_URL");
}

/** Enough to tell two stores apart, and nothing secret. */
export function describeBucket({ bucket, prefix }: Bucket, environment: Environment): string {
  const address = `s3://${bucket}${prefix === "" ? "" : `/${prefix}`}`;
  const endpoint = endpointOf(environment);
  if (endpoint === undefined) return address;
  return `${address} at ${URL.parse(endpoint)?.host || "an invalid endpoint"}`;
}

/** Whatever `environment` leaves unsaid, the SDK looks for in its usual places. */
export function clientSettings(environment: Environment, silenceMs: number): S3ClientConfig {
  const endpoint = endpointOf(environment);
  const region =
    given(environment, "AWS_REGION") ?? given(environment, "AWS_DEFAULT_REGION") ?? (endpoint && "us-east-1");
  const accessKeyId = given(environment, "AWS_ACCESS_KEY_ID");
  const secretAccessKey = given(environment, "AWS_SECRET_ACCESS_KEY");
  const sessionToken = given(environment, "AWS_SESSION_TOKEN");
  const address = endpoint ?? `https://s3.${region === undefined ? "" : `${region}.`}amazonaws.com`;
  const url = URL.parse(address);
  const agent = url && proxyAgentFor(url, environment);
  return {
    ...(endpoint && { endpoint, forcePathStyle: true }),
    ...(region && { region }),
    ...(accessKeyId && secretAccessKey && { credentials: { accessKeyId, secretAccessKey, sessionToken } }),
    // Many stores that speak S3 refuse these checksums, and every object has its own tag.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    maxAttempts: 3,
    requestHandler: {
      ...(agent && (url.protocol === "https:" ? { httpsAgent: agent } : { httpAgent: agent })),
      connectionTimeout: silenceMs,
      socketTimeout: silenceMs,
      requestTimeout: 30 * silenceMs,
      throwOnRequestTimeout: true,
    },
  };
}

const KEYS_REMEDY =
  "Check `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, or the machine's role, and grant the actions that " +
  "docs/reference/storage.md lists.";

export function remedyFor(code: string): string {
  if (code === "NoSuchBucket") return "Create the bucket, or correct `storage` in the operator's file.";
  if (code === "RequestTimeTooSkewed") return "Set this machine's clock.";
  if (/Denied|Forbidden|AccessKey|Signature|Token|Credentials/.test(code)) return KEYS_REMEDY;
  return "Check that the store is up, and `AWS_ENDPOINT_URL_S3` and `AWS_REGION`.";
}
