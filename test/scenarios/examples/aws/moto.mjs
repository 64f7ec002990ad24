import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { S3 } from "@aws-sdk/client-s3";
import { freePort, until } from "../../../support/installation.mjs";

const REGION = "eu-west-1";
/** moto takes any. */
const CREDENTIALS = { accessKeyId: "moto-access-key", secretAccessKey: "moto-secret-key" };

/**
 * A proxy that forwards nothing. Not every machine allows a network namespace, and there a request that ignored
 * `AWS_ENDPOINT_URL` would otherwise leave. `strays` names each one.
 */
async function startDeadEnd() {
  const strays = [];
  function refuse({ url, socket }) {
    strays.push(url);
    socket.destroy();
  }
  const server = createServer(refuse).on("connect", refuse).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return { strays, env: { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: "127.0.0.1,localhost" }, server };
}

/** moto on loopback, at `url`. `fence` has the variables that keep the AWS SDKs from anything else. */
export async function startMoto(directory, buckets) {
  const program = process.env.PLANLOCK_TEST_MOTO;
  if (!program) throw new Error("Start this with `npm run example:aws` or `npm test -- FILE`, which install moto.");
  const port = String(await freePort());
  const url = `http://127.0.0.1:${port}`;
  const deadEnd = await startDeadEnd();
  const fence = { AWS_EC2_METADATA_DISABLED: "true", ...deadEnd.env };
  const server = spawn(program, ["--host", "127.0.0.1", "--port", port], {
    env: { HOME: directory, ...fence },
    stdio: ["ignore", "ignore", "pipe"],
  });
  await once(server, "spawn");
  const exited = once(server, "exit");
  let log = "";
  server.stderr.on("data", (chunk) => (log += chunk));

  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const s3 = new S3({ endpoint: url, region: REGION, credentials: CREDENTIALS });
  async function stop() {
    s3.destroy();
    deadEnd.server.close();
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
  return { url, region: REGION, fence, strays: deadEnd.strays, credentials, s3, log: () => log, stop };
}
