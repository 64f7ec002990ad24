import type { Command } from "commander";
import { exitWith } from "./shared/command.ts";

export function register(program: Command): void {
  program
    .command("server")
    .description("answer webhooks and keep the records in DATABASE_URL")
    .action(exitWith(async () => (await import("./services/server.ts")).runServer()));
}
