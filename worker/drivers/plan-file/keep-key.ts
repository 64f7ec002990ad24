import { writeFileSync } from "node:fs";
import { json } from "node:stream/consumers";

/*
 * A program that OpenTofu takes for an `external` encryption method. It writes the key that it is handed to the file that
 * its one argument names, and then fails, which ends the command before any provider starts.
 *
 * `copyProgram` brings it into the sandbox, so it may import no package.
 */

process.stdout.write(`${JSON.stringify({ magic: "OpenTofu-External-Encryption-Method", version: 1 })}\n`);
const request = await json(process.stdin);
if (typeof request === "object" && request !== null && "key" in request && typeof request.key === "string") {
  writeFileSync(process.argv[2] ?? "", request.key, { mode: 0o600 });
}
process.exitCode = 1;
