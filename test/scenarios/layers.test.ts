import { expect, test } from "vitest";
import { exampleFiles } from "../support/examples.mjs";
import {
  checks,
  newRepository,
  everythingSent,
  merged,
  everythingStored,
  round,
  rowOf,
  statuses,
} from "../support/scenario.ts";
import { command, planIdOf, resource, summary, summaryOf, useInstallation } from "../support/scenario.ts";

const it = useInstallation({ database: "postgres", workers: 2, concurrency: 1 });

const output = (name, expression) => `output "${name}" {\n  value = ${expression}\n}\n`;

test("the four-layer example goes from nothing to merged, and a changed output then reaches just its readers", async () => {
  const e = await newRepository(it);
  const files = exampleFiles("layers", e.address);
  const pull = await e.open(files);
  await checks(pull, "success", "action_required");
  expect(statuses(pull)).toEqual({
    identities: "⏳ Needs approval",
    network: "⏳ Needs approval",
    "cluster@eu": "⏭️ Deferred; preview",
    "cluster@us": "⏭️ Deferred; preview",
    application: "⏭️ Deferred",
  });
  expect(summaryOf(pull)).toMatch(/```mermaid[^]*by terraform /);
  expect(await round(pull)).toEqual(["identities", "network"]);
  expect(await round(pull)).toEqual(["cluster@eu", "cluster@us"]);
  expect(await round(pull)).toEqual(["application"]);
  await checks(pull, "success", "success");
  expect(e.deployed("application").release).toEqual({
    image: "shop:1.0",
    cluster: e.state("cluster@eu").outputs.endpoint.value,
    port: 6443,
    deployer: { name: "deployer", scopes: ["read", "deploy"], admin: false },
  });
  expect(await merged(pull)).not.toContain("planlock:holds");

  const grown = files["network/main.tf"].replace('["10.2.0.0/24"]', '["10.2.0.0/24", "10.2.1.0/24"]');
  const next = await e.open({ "network/main.tf": grown });
  expect(await round(next)).toEqual(["network"]);
  expect(await round(next)).toEqual(["cluster@us"]);
  await checks(next, "success", "success");
  expect(statuses(next)).toEqual({ network: "✅ Applied", "cluster@eu": "✅ No changes", "cluster@us": "✅ Applied" });

  await next.push({ "network/main.tf": grown.replace('output "subnets"', 'output "cidrs"') });
  await checks(next, "failure", "failure");
  expect(summaryOf(next)).toContain(
    "The plan drops the output `subnets`, which is read by `cluster@eu`, `cluster@us`.",
  );
});

test("outputs come from an upstream that only someone's laptop has applied, and are never applied stale", async () => {
  const e = await newRepository(it);
  const network = (id) => e.stack("network", output("id", `"${id}"`), output("big", "9007199254740993"));
  await e.deploy(network("canary-one"));
  const remote = `data "terraform_remote_state" "network" {\n  backend = "http"\n  config = { address = "${e.address("network")}" }\n}\n`;
  const pull = await e.open({
    "planlock.yml":
      "stacks:\n  - path: a\n    inputs: {id: {from: network, output: id}, big: {from: network, output: big}}\n",
    ...e.stack("a", 'variable "id" {}\nvariable "big" {}', resource("x", 'input = "${var.id} ${var.big}"')),
    ...e.stack("b", remote, resource("x", "input = data.terraform_remote_state.network.outputs.id")),
  });
  await checks(pull, "success", "action_required");
  await e.applyByHand(network("canary-two"));
  expect(await round(pull)).toEqual([]);
  expect([e.state("a"), e.state("b")]).toEqual([undefined, undefined]);
  expect(await round(pull)).toEqual(["a", "b"]);
  expect([e.deployed("a").x, e.deployed("b").x]).toEqual(["canary-two 9007199254740993", "canary-two"]);
  expect(everythingSent(it) + (await everythingStored(it)) + it.output()).not.toContain("canary-");
});

test("targets follow an upstream's list, and one that leaves it is a removed stack", async () => {
  const e = await newRepository(it);
  const vms = (...hosts) => e.stack("vms", output("hosts", JSON.stringify(hosts)));
  const address = e.address("agent-NAME").replace("NAME", "{target}");
  await e.deploy(vms("a"));
  const pull = await e.open({
    "planlock.yml": `stacks:\n  - path: agent\n    targets_from: {from: vms, output: hosts}\n    backend: {address: "${address}"}\n    vars: {host: "{target}"}\n`,
    "agent/main.tf": `terraform {\n  backend "http" {}\n}\nvariable "host" {}\n${resource("x", "input = var.host")}`,
  });
  expect(await round(pull)).toEqual(["agent@a"]);
  await checks(pull, "success", "success");
  await merged(pull);

  const next = await e.open(vms("b"));
  expect(await round(next)).toEqual(["vms"]);
  await summary(next, "1 stack blocked");
  expect([rowOf(next, "agent@a"), rowOf(next, "agent@b")]).toEqual([
    ["0", "0", "1", "⛔ Over `max_destroy`; stack removed"],
    ["1", "0", "0", "⏳ Needs approval"],
  ]);

  // Everything goes: the upstream last, and its list with it.
  await next.push({ "planlock.yml": null, "agent/main.tf": null, "vms/main.tf": null });
  await summary(next, /`vms` .*stack removed[^]*What stands/);
  await checks(next, "failure", "action_required");
  await command(next, "maintainer", `/allow-destroy agent@a ${planIdOf(next, "agent@a")}`);
  expect(await round(next)).toEqual(["agent@a", "vms"]);
  await checks(next, "success", "success");
  expect([e.deployed("agent-a"), await merged(next)]).toEqual([{}, expect.not.stringContaining("planlock:holds")]);
});
