#!/usr/bin/env node
import { Command } from "commander";
import { planlockVersion } from "../config/version.ts";
import { messageOf, printable } from "../domain/text/text.ts";

/**
 * The commands, by their heading in `planlock --help`. Every file here is loaded at each start, so a command imports
 * its feature with `await import(...)` once it runs.
 */
const COMMANDS: Record<string, Promise<{ register(program: Command): void }>[]> = {
  "Run an installation:": [
    import("./setup.ts"),
    import("./start.ts"),
    import("./doctor.ts"),
    import("./server.ts"),
    import("./worker.ts"),
    import("./backup.ts"),
    import("./restore.ts"),
    import("./demo.ts"),
  ],
  "Work on a repository:": [
    import("./validate.ts"),
    import("./stacks.ts"),
    import("./affected.ts"),
    import("./plan.ts"),
    import("./import-atlantis.ts"),
  ],
  "Replace how the binary is run:": [import("./engine.ts")],
  "Operate an installation (with PLANLOCK_URL and PLANLOCK_KEY):": [
    import("./logs.ts"),
    import("./inventory.ts"),
    import("./history.ts"),
    import("./rollback.ts"),
    import("./errored-state.ts"),
    import("./freeze.ts"),
    import("./outputs.ts"),
    import("./audit.ts"),
    import("./evidence.ts"),
    import("./signing-keys.ts"),
    import("./operator-token.ts"),
    import("./worker-token.ts"),
  ],
};

const program = new Command("planlock")
  .description("Plans OpenTofu and Terraform pull requests, and applies exactly the plan that was approved.")
  .version(planlockVersion())
  .showHelpAfterError("Run `planlock --help` to see the commands.");

program.hook("preAction", async () => (await import("../config/network/proxied-fetch.ts")).useProxy(process.env));

for (const [heading, files] of Object.entries(COMMANDS)) {
  program.commandsGroup(heading);
  for (const file of files) (await file).register(program);
}

// A reader that has had enough, such as `head`, is no fault.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  await program.parseAsync();
} catch (error) {
  process.stderr.write(`${messageOf(error).split("\n").map(printable).join("\n")}\n`);
  process.exit(1);
}
