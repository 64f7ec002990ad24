import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, open, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { S3 } from "@aws-sdk/client-s3";

const LOOPBACK = "127.0.0.1";
const BUCKET = "planlock";
const START_MS = 90_000;
const PORT_FLAGS = ["master", "volume", "filer", "s3"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);

async function freePorts(count) {
  const listeners = Array.from({ length: count }, () => createServer().listen(0, LOOPBACK));
  await Promise.all(listeners.map((listener) => once(listener, "listening")));
  const ports = listeners.map((listener) => listener.address().port);
  await Promise.all(listeners.map((listener) => once(listener.close(), "close")));
  return ports;
}

function identity(name, actions) {
  const [accessKey, secretKey] = [randomBytes(10).toString("hex"), randomBytes(20).toString("hex")];
  return { name, credentials: [{ accessKey, secretKey }], actions };
}

function keysOf({ credentials: [{ accessKey, secretKey }] }) {
  return { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey };
}

/**
 * A SeaweedFS on loopback with one empty bucket. `environment` may use that bucket and create none; `client` may do
 * anything, for tampering.
 */
export async function startSeaweed(directory) {
  const admin = identity("admin", ["Admin", "Read", "Write", "List"]);
  const user = identity("planlock", ["Read", "Write", "List"]);
  await mkdir(directory, { recursive: true });
  await writeFile(join(directory, "s3.json"), JSON.stringify({ identities: [admin, user] }));
  const ports = await freePorts(PORT_FLAGS.length);
  const flags = [
    ["server", "-s3", "-dir=.", "-s3.config=s3.json", "-master.telemetry=false", "-master.peers=none"],
    [`-ip=${LOOPBACK}`, `-ip.bind=${LOOPBACK}`, `-s3.ip.bind=${LOOPBACK}`, "-s3.port.iceberg=0"],
    ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.max=64", "-volume.minFreeSpace=0"],
    PORT_FLAGS.map((flag, index) => `-${flag}=${ports[index]}`),
  ].flat();
  const log = await open(join(directory, "weed.log"), "w");
  const server = spawn("weed", ["-logtostderr", ...flags], {
    cwd: directory,
    env: { PATH: process.env.PATH, HOME: directory, AWS_EC2_METADATA_DISABLED: "true" },
    stdio: ["ignore", log.fd, log.fd],
  });
  await once(server, "spawn").finally(() => log.close());
  const exited = once(server, "exit");
  const kill = () => server.kill("SIGKILL");
  process.once("exit", kill);

  const endpoint = `http://${LOOPBACK}:${ports[PORT_FLAGS.indexOf("s3.port")]}`;
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = keysOf(admin);
  process.env.AWS_EC2_METADATA_DISABLED = "true";
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const client = new S3({
    endpoint,
    forcePathStyle: true,
    region: "us-east-1",
    credentials: { accessKeyId, secretAccessKey },
    maxAttempts: 1,
  });

  async function stop() {
    client.destroy();
    process.off("exit", kill);
    kill();
    await exited;
    // No flag moves these.
    const sockets = PORT_FLAGS.flatMap((flag, index) =>
      flag.endsWith(".grpc") ? `/tmp/seaweedfs-${flag.split(".")[0]}-grpc-${ports[index]}.sock` : [],
    );
    await Promise.all(sockets.map((socket) => rm(socket, { force: true })));
  }

  for (const deadline = Date.now() + START_MS; ; await sleep(100)) {
    try {
      await client.headBucket({ Bucket: BUCKET }).catch(() => client.createBucket({ Bucket: BUCKET }));
      // The first write makes a volume, after which the master holds writes up until it is 15 s old.
      for (const Body of ["first", "second"]) await client.putObject({ Bucket: BUCKET, Key: "ready", Body });
      await client.deleteObject({ Bucket: BUCKET, Key: "ready" });
      break;
    } catch (cause) {
      if (server.exitCode === null && Date.now() < deadline) continue;
      await stop();
      const said = await readFile(join(directory, "weed.log"), "utf8");
      throw new Error(`SeaweedFS did not start:\n${said.slice(-2000)}`, { cause });
    }
  }
  const environment = {
    ...keysOf(user),
    AWS_ENDPOINT_URL_S3: endpoint,
    AWS_REGION: "us-east-1",
    AWS_EC2_METADATA_DISABLED: "true",
  };
  return { environment, bucket: BUCKET, client, stop };
}
