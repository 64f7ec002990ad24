import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { install } from "../../support/installation.mjs";
import { Laptop } from "../../support/laptop.mjs";
import { startMoto } from "./moto.mjs";

export const STATE_BUCKET = "acme-terraform-state";
export const ASSET_BUCKET = "acme-assets";

/** What the example's README tells an operator to set. */
function operatorFile(mirror) {
  const secret = (variable) => ({ ref: `env:${variable}`, repos: ["acme/infra"] });
  return {
    provider_mirror: mirror,
    repos: [{ match: ["acme/infra"], modules: ["acme/terraform-modules"] }],
    secrets: { "aws-access-key-id": secret("INFRA_KEY_ID"), "aws-secret-access-key": secret("INFRA_SECRET_KEY") },
  };
}

/** moto, the GitHub stand-in, a server, a worker and a laptop, all on loopback and gone afterwards. */
export async function onStage(play, signal = new AbortController().signal) {
  const mirror = process.env.PLANLOCK_TEST_AWS_MIRROR;
  const directory = await mkdtemp(join(tmpdir(), "planlock-moto-"));
  const teardown = [() => rm(directory, { recursive: true, force: true })];
  try {
    const moto = await startMoto(directory, [STATE_BUCKET, ASSET_BUCKET]);
    teardown.unshift(() => moto.stop());
    const { AWS_ACCESS_KEY_ID: INFRA_KEY_ID, AWS_SECRET_ACCESS_KEY: INFRA_SECRET_KEY } = moto.credentials;
    const installation = await install({ operator: operatorFile(mirror), env: { INFRA_KEY_ID, INFRA_SECRET_KEY } });
    // A worker that is asked to stop removes its runs' directories, and one that is killed cannot.
    teardown.unshift(
      () => installation.workers[0].end(),
      () => installation.stop(),
    );
    const env = { ...moto.endpoints, ...moto.credentials, AWS_REGION: moto.region };
    const laptop = await Laptop.create(installation, { mirror, env, signal });
    signal.throwIfAborted();
    const aborted = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    return await Promise.race([play({ moto, installation, laptop }), aborted]);
  } finally {
    for (const stop of teardown) await stop();
  }
}
