import { expect, it } from "vitest";
import { BINARIES, HTTP_BACKEND, startBench } from "../support/bench.ts";

/** The summary of its error quotes the address. */
const failingRead = (value: string): string => `
  data "terraform_remote_state" "r" {
    backend = "http"
    config  = { address = "%zz-plain-\${${value}}" }
  }`;

it.each(BINARIES)("keeps sensitive values out of the addresses and errors that %s gives", async (binary) => {
  const bench = await startBench();
  await bench.worker("worker");
  const main = `${HTTP_BACKEND}
    resource "terraform_data" "known" { input = sensitive("CANARY_PLANNED") }
    resource "terraform_data" "made" { input = { keys = [sensitive("CANARY_MADE_\${terraform_data.known.id}")] } }
    resource "terraform_data" "keyed" { for_each = toset(["CANARY_PLANNED", "public"]) }
    resource "terraform_data" "address" { input = nonsensitive(terraform_data.made.input.keys[0]) }
    ${failingRead("terraform_data.address.output")}`;
  const stack = await bench.stack({ "app/main.tf": main }, { binary });
  const planning = await bench.offer({ kind: "plan", stack, preview: false });
  const planned = await bench.outcomeOf(planning);
  if (planned.kind !== "planned") throw new Error(JSON.stringify(planned));
  expect(planned.changes.listed.map(({ address }) => address).filter((address) => address.includes("["))).toEqual([
    'terraform_data.keyed["[redacted]"]',
    'terraform_data.keyed["public"]',
  ]);

  const { bundleDigest, binaryVersion, counts } = planned.summary;
  const task = { stack, planId: planning.id, bundleDigest: bundleDigest!, binaryVersion, counts };
  const applied = await bench.run({ kind: "apply", ...task });
  const replanned = await bench.run({ kind: "plan", stack, preview: true });
  expect([applied.kind, replanned.kind]).toEqual(["apply-failed", "failed"]);
  for (const outcome of [applied, replanned]) {
    expect(JSON.stringify(outcome)).toContain("%zz-plain-[redacted]");
    expect(JSON.stringify(outcome)).not.toContain("CANARY");
  }
});
