import type { Reply } from "./orders.ts";

/**
 * What Terragrunt takes for the binary. It only hands each call to the supervisor, so Terragrunt can neither signal
 * the real one nor start it twice.
 *
 * It runs from its own source, and so may refer to nothing outside itself.
 */
export function relay(socket: string): void {
  const { connect } = process.getBuiltinModule("node:net");
  const { text } = process.getBuiltinModule("node:stream/consumers");
  const connection = connect(socket);
  connection.end(JSON.stringify({ args: process.argv.slice(2), cwd: process.cwd(), env: process.env }));
  process.exitCode = 1;
  void text(connection).then((said) => {
    const reply: Reply = JSON.parse(said);
    process.stdout.write(reply.stdout);
    process.stderr.write(reply.stderr);
    process.exitCode = reply.code ?? 1;
  });
}
