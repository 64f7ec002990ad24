import type { PutObjectCommand, S3 } from "@aws-sdk/client-s3";
import { z } from "zod";
import type { SignedUpload } from "./blob-requests.ts";

const Signed = z.object({
  protocol: z.string(),
  path: z.string(),
  query: z.record(z.string(), z.string()),
  headers: z.object({ host: z.string() }).catchall(z.string()),
});

/**
 * Lets the SDK address and sign a request, and stops it before the network. Unlike a presigned URL, the signature covers
 * the SHA-256 of the body.
 */
export async function signWithoutSending(client: S3, command: PutObjectCommand, digest: string): Promise<SignedUpload> {
  let signed: unknown;
  command.middlewareStack.add(
    (next) => (args) => {
      const { request } = args;
      if (request instanceof Object && "headers" in request && request.headers instanceof Object)
        Object.assign(request.headers, { "x-amz-content-sha256": digest });
      return next(args);
    },
    { step: "build" },
  );
  command.middlewareStack.add(
    () => async (args) => {
      signed = args.request;
      return { output: { $metadata: {} }, response: { statusCode: 200, headers: {} } };
    },
    { step: "deserialize", priority: "high" },
  );
  await client.send(command);
  const { protocol, path, query, headers } = Signed.parse(signed);
  return { url: `${protocol}//${headers.host}${path}?${new URLSearchParams(query).toString()}`, headers };
}
