import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { install } from "../../../support/installation.mjs";
import { Laptop } from "../../../support/laptop.mjs";
import { startMoto } from "./moto.mjs";

export const STATE_BUCKET = "acme-terraform-state";
export const ASSET_BUCKET = "acme-assets";

/** What the example's README tells an operator to set, and moto's address as one more secret. */
function operatorFile(mirror) {
  const secret = (variable) => ({ ref: `env:${variable}`, repos: ["acme/infra"] });
  return {
    provider_mirror: mirror,
    repos: [{ match: ["acme/infra"], modules: ["acme/terraform-modules"] }],
    secrets: {
      "aws-access-key-id": secret("INFRA_KEY_ID"),
      "aws-secret-access-key": secret("INFRA_SECRET_KEY"),
      "s3-endpoint": secret("INFRA_S3_ENDPOINT"),
    },
  };
}

/** moto, the GitHub stand-in, a server, a worker and a laptop, all on loopback and gone afterwards. */
export async function withServices(use, signal = new AbortController().signal) {
  const mirror = process.env.PLANLOCK_TEST_AWS_MIRROR;
  const directory = await mkdtemp(join(tmpdir(), "planlock-moto-"));
  const teardown = [() => rm(directory, { recursive: true, force: true })];
  try {
    const moto = await startMoto(directory, [STATE_BUCKET, ASSET_BUCKET]);
    teardown.unshift(() => moto.stop());
    const { AWS_ACCESS_KEY_ID: INFRA_KEY_ID, AWS_SECRET_ACCESS_KEY: INFRA_SECRET_KEY } = moto.credentials;
    const secrets = { INFRA_KEY_ID, INFRA_SECRET_KEY, INFRA_S3_ENDPOINT: moto.url };
    const installation = await install({ operator: operatorFile(mirror), env: secrets });
    // A worker that is asked to stop removes its runs' directories, and one that is killed cannot.
    teardown.unshift(
      () => installation.workers[0].end(),
      () => installation.stop(),
    );
    const env = { AWS_ENDPOINT_URL: moto.url, ...moto.fence, ...moto.credentials, AWS_REGION: moto.region };
    const laptop = await Laptop.create(installation, { mirror, env, signal });
    signal.throwIfAborted();
    const aborted = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    await Promise.race([use({ moto, installation, laptop }), aborted]);
    assert.deepEqual(moto.strays, [], "Requests were made that were not for moto.");
  } finally {
    for (const stop of teardown) await stop();
  }
}
