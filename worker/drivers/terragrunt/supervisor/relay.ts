import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { readCommand } from "../../../engines/read-command.ts";
import type { Reply, Request } from "./protocol.ts";

/*
 * The program that Terragrunt takes for the binary. It only hands each call to the supervisor, so Terragrunt can neither
 * signal the real one nor start it twice. It starts for every call, so it should import as little as it can.
 */

const { settings, args } = readCommand();
const socket: string = JSON.parse(settings);
const request = { args, cwd: process.cwd(), env: process.env } satisfies Record<keyof Request, unknown>;
const reply: Reply = JSON.parse(await text(connect(socket).end(JSON.stringify(request))));
process.stdout.write(reply.stdout);
process.stderr.write(reply.stderr);
process.exitCode = reply.code ?? 1;
