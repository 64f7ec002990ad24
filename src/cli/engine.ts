import { InvalidArgumentError, Option, type Command } from "commander";
import { z } from "zod";
import { messageOf, printable } from "../domain/text/text.ts";
import type { Candidate } from "../engine/trial.ts";
import { registerPins } from "./engine-pins.ts";
import { exitWith } from "./shared/command.ts";

export function register(program: Command): void {
  const engine = program.command("engine").description("serve a reference engine, check your own, or manage pins");
  engine
    .command("opentofu")
    .description("serve the engine protocol, and run `tofu`")
    .action(() => import("../engine/bin/opentofu.ts").then(() => {}));
  engine
    .command("terraform")
    .description("serve the engine protocol, and run `terraform`")
    .action(() => import("../engine/bin/terraform.ts").then(() => {}));
  engine
    .command("check <source>")
    .description("run the conformance suite against the engine in this file")
    .addOption(new Option("--type <type>", "how it is loaded").choices(["rpc", "shared"]).default("rpc"))
    .option("--binary <name>", "what it is asked to run", "tofu")
    .option("--meta <json>", "its settings, as a JSON object", parseMeta)
    .action(exitWith((source: string, options: Omit<Candidate, "source">) => runCheck({ ...options, source })));
  registerPins(engine);
}

function parseMeta(text: string): Candidate["meta"] {
  try {
    return z.record(z.string(), z.json()).parse(JSON.parse(text));
  } catch {
    throw new InvalidArgumentError('Give a JSON object, such as {"role": "deploy"}.');
  }
}

/** `planlock engine check`, for authors whose tests are not in JavaScript. */
async function runCheck(candidate: Candidate): Promise<number> {
  const { conformanceSuite } = await import("../engine/conformance.ts");
  let failed = false;
  for (const { name, run } of conformanceSuite(candidate)) {
    const fault = await run().then(() => undefined, messageOf);
    const details = (fault?.trim().split("\n") ?? []).map((line) => `      ${printable(line)}\n`);
    process.stdout.write(`${fault === undefined ? "ok    " : "FAIL  "}${name}\n${details.join("")}`);
    failed ||= fault !== undefined;
  }
  return failed ? 1 : 0;
}
