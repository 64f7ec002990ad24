import { spawn } from "node:child_process";
import { once } from "node:events";
import { S3 } from "@aws-sdk/client-s3";
import { freePort, until } from "../../support/installation.mjs";

const REGION = "eu-west-1";
/** moto takes any. */
const CREDENTIALS = { accessKeyId: "moto-access-key", secretAccessKey: "moto-secret-key" };

/** moto on loopback. `endpoints` and `credentials` are the variables that lead the AWS SDKs to it and nowhere else. */
export async function startMoto(directory, buckets) {
  const program = process.env.PLANLOCK_TEST_MOTO;
  if (!program) throw new Error("Start this with `npm run example:aws` or `npm test -- FILE`, which install moto.");
  const port = String(await freePort());
  const endpoints = { AWS_ENDPOINT_URL: `http://127.0.0.1:${port}`, AWS_EC2_METADATA_DISABLED: "true" };
  const server = spawn(program, ["--host", "127.0.0.1", "--port", port], {
    env: { HOME: directory, AWS_EC2_METADATA_DISABLED: "true" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  await once(server, "spawn");
  const exited = once(server, "exit");
  let log = "";
  server.stderr.on("data", (chunk) => (log += chunk));

  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const s3 = new S3({ endpoint: endpoints.AWS_ENDPOINT_URL, region: REGION, credentials: CREDENTIALS });
  async function stop() {
    s3.destroy();
    server.kill("SIGKILL");
    await exited;
  }
  try {
    await until(
      () => `moto listens. ${log}`,
      () => log.includes("Running on"),
    );
    for (const Bucket of buckets) await s3.createBucket({ Bucket });
  } catch (error) {
    await stop();
    throw error;
  }
  const credentials = {
    AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
    AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
  };
  return { region: REGION, endpoints, credentials, s3, log: () => log, stop };
}
