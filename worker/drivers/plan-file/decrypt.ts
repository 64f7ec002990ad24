import { createDecipheriv } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { type Checked, refusal } from "../../../src/domain/text/problem.ts";
import { parseJson } from "../../../src/protocol/json.ts";
import { supports } from "../../engines/binary.ts";
import { copyProgram } from "../../engines/built-programs.ts";
import { readInside } from "../../run-directory/untrusted.ts";
import type { Commands } from "../commands/commands.ts";
import { describeDiagnostic } from "../errors/diagnostics.ts";
import { settingsForKey } from "./encryption-settings.ts";

const [NONCE_BYTES, TAG_BYTES] = [12, 16];

const Envelope = z.object({ encryption_version: z.string(), encrypted_data: z.string() });

const UNDECRYPTED = refusal(
  "The plan file is encrypted in a way that Planlock cannot open, so it cannot check what the file holds.",
  "Use OpenTofu 1.10 or later, with an `aes_gcm` method that has no `aad`, set in the stack's code or its " +
    "`TF_ENCRYPTION`. Or remove `plan` from the `encryption` block: Planlock encrypts the plans that it stores.",
);

/** Undefined unless it is a plan that OpenTofu encrypted. */
export function encryptedData(file: Buffer): Buffer | undefined {
  const envelope = file.toString("latin1", 0, 1) === "{" ? parseJson(Envelope, file.toString()) : undefined;
  return envelope && Buffer.from(envelope.encrypted_data, "base64");
}

function opened(data: Buffer, key: Buffer): Buffer | undefined {
  const cipher = key.length === 16 ? "aes-128-gcm" : key.length === 24 ? "aes-192-gcm" : "aes-256-gcm";
  try {
    const decipher = createDecipheriv(cipher, key, data.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
    decipher.setAuthTag(data.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(data.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
  } catch {
    return undefined;
  }
}

/**
 * Only OpenTofu can get the key, with the stack's own files and credentials. Nothing but the key is taken from there,
 * and a wrong one opens nothing.
 */
export async function decrypt(commands: Commands, data: Buffer): Promise<Checked<Buffer>> {
  const { session, version } = commands;
  const { paths, log } = session.site;
  if (!supports(version, "externalEncryption")) return UNDECRYPTED;
  const keyFile = join(paths.data, "plan-key");
  const command = [process.execPath, copyProgram(paths, "worker/drivers/plan-file/keep-key.js"), keyFile];
  const { directory, variables } = session;
  const settings = await settingsForKey({ tree: paths.tree, directory }, variables.TF_ENCRYPTION ?? "", command);
  if (settings === undefined) return UNDECRYPTED;
  const result = await session.launch({
    command: "show",
    shown: "(asking OpenTofu for the key of the encrypted plan)",
    file: null,
    args: ["show", ...commands.showFlags],
    directory,
    environment: { ...variables, TF_ENCRYPTION: settings },
    isQuiet: true,
  });
  const key = await readInside(paths.data, keyFile, 1024);
  await rm(keyFile, { recursive: true, force: true });
  const plain = key === undefined ? undefined : opened(data, Buffer.from(key, "base64"));
  if (plain !== undefined) return { ok: true, value: plain };
  if (key !== undefined) return UNDECRYPTED;
  log.write(result.errors.map(describeDiagnostic).join("\n"));
  const failure = session.explain(result, "Check that this run's credentials and variables can get the plan's key.");
  return { ok: false, problems: [...failure.problems, ...(result.errors.length > 0 ? [] : UNDECRYPTED.problems)] };
}
