import { type Command, Option } from "commander";
import { exitWith, type JsonOption } from "./shared/command.ts";
import { printJson, printTable, show } from "./shared/output.ts";

interface SigningKeysOptions extends JsonOption {
  rotate?: true;
  revoke?: true;
}

export function register(program: Command): void {
  program
    .command("signing-keys")
    .description("list the keys that sign runs' identity tokens, which rotate by themselves")
    .option("--rotate", "sign with the next key from now on; tokens in use stay valid")
    .addOption(new Option("--revoke", "after a leak: replace every key, and so void every token").conflicts("rotate"))
    .option("--json", "print JSON", false)
    .action(exitWith(runSigningKeys));
}

async function runSigningKeys({ rotate, revoke, json }: SigningKeysOptions): Promise<number> {
  const { get, post } = await import("../protocol/operator-client/requests.ts");
  const { SIGNING_KEYS_PATH, SigningKeysReply } = await import("../protocol/operator-api/signing-keys.ts");
  const kind = revoke ? "revoke" : rotate && "rotate";
  const reply = await (kind
    ? post(SIGNING_KEYS_PATH, { kind }, SigningKeysReply)
    : get(SIGNING_KEYS_PATH, SigningKeysReply));
  return show(reply, ({ keys }) => {
    const listed = keys.map((key) => ({ ...key, signsFrom: new Date(key.signsFrom).toISOString() }));
    if (json) return printJson(listed);
    printTable(
      ["Key", "Status", "Signs from"],
      listed.map(({ id, status, signsFrom }) => [id, status, signsFrom]),
    );
  });
}
