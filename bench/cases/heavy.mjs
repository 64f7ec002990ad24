import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { newRepository, resource } from "../../test/support/repository.mjs";
import { planBare } from "../bare.mjs";
import { ratioRow, summarize } from "../figures.mjs";
import { onStage, timePlan } from "../stage.mjs";
import { peakMegabytes } from "../usage.mjs";

const RESOURCES = 10_000;

/** One stack, whose blocks `blocksOf(run)` gives. These cases have no target. */
async function oneHeavyStack(it, { runs }, { work, blocksOf, ...bareOptions }) {
  const repo = await newRepository(it);
  const [bare, planned] = [[], []];
  for (let run = 0; run < runs; run++) {
    const files = repo.stack("stack", ...blocksOf(run));
    planned.push(await timePlan(it, () => repo.open(files), bareOptions));
    bare.push(await planBare(it, files, bareOptions));
  }
  return ratioRow({ work, baselineMs: summarize("bare", bare), ms: summarize("planlock", planned) });
}

export function manyResources(options) {
  return onStage(options, async (it) => {
    const blocksOf = (run) => [resource("many", `count = ${RESOURCES}\ninput = "${run} \${count.index}"`)];
    const work = "a plan of 10,000 resources";
    const row = await oneHeavyStack(it, options, { work, blocksOf, adds: RESOURCES });
    const [server, worker] = [it.servers[0], it.workers[0]].map(({ pid }) => Math.ceil(peakMegabytes(pid)));
    return [row, { work: "peak memory for that plan", measured: `server ${server} MB, worker ${worker} MB` }];
  });
}

const awsProvider = (endpoint) => `terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

provider "aws" {
  region                      = "us-east-1"
  access_key                  = "bench"
  secret_key                  = "bench"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
  endpoints {
    iam  = "${endpoint}"
    logs = "${endpoint}"
    sts  = "${endpoint}"
  }
}
`;

/** Planning new log groups asks AWS nothing, so the endpoint refuses whatever it is asked. */
export async function awsStack(options) {
  const mirror = process.env.PLANLOCK_BENCH_AWS_MIRROR;
  assert.ok(mirror, "Start this case with `npm run bench -- aws`, which installs the provider.");
  const aws = createServer((_, response) => response.writeHead(403).end()).listen(0, "127.0.0.1");
  await once(aws, "listening");
  const blocksOf = (run) => [
    awsProvider(`http://127.0.0.1:${aws.address().port}`),
    ...["a", "b"].map((name) => `resource "aws_cloudwatch_log_group" "${name}" {\n  name = "${name}-${run}"\n}\n`),
  ];
  const stack = { work: "a stack with the AWS provider", blocksOf, adds: 2, initArgs: [`-plugin-dir=${mirror}`] };
  const play = async (it) => [await oneHeavyStack(it, options, stack)];
  return onStage(options, play, { operator: { provider_mirror: mirror } }).finally(() => aws.close());
}
