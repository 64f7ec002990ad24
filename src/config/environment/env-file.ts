import { isUtf8 } from "node:buffer";
import { readFile } from "node:fs/promises";
import { parseEnv } from "node:util";
import { z } from "zod";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";
import { given, type Environment } from "./environment.ts";

export const ENV_FILE = ".env";

/** Node 20's parser takes an indent, a line of spaces or a line with no `=` for the start of the next name. */
export function variablesOf(text: string): Environment {
  const parsed = z
    .record(z.string(), z.string())
    .parse(parseEnv(text.replace(/^[\uFEFF \t]+/gm, "").replace(/\r\n?/g, "\n")));
  return Object.fromEntries(
    Object.entries(parsed).map(([name, value]) => [name.replace(/^[^]*\n(export )?/, ""), value]),
  );
}

/** A file that does not exist is an empty one. */
export async function readEnvFile(file: string): Promise<Checked<string>> {
  try {
    const bytes = await readFile(file);
    const text = bytes.toString();
    if (isUtf8(bytes) && !text.includes("\0")) return { ok: true, value: text };
    return refusal(`${code(file)} is not UTF-8 text.`, "Save it as UTF-8.");
  } catch (error) {
    if (z.object({ code: z.literal("ENOENT") }).safeParse(error).success) return { ok: true, value: "" };
    return refusal(`${code(file)} cannot be read: ${messageOf(error)}`, "It must be a file that this user can read.");
  }
}

/** The real environment wins, so that one setting can be changed for one run. */
export function beneath(environment: Environment, file: Environment): Environment {
  const added = Object.entries(file).filter(([name]) => given(environment, name) === undefined);
  return { ...environment, ...Object.fromEntries(added) };
}

/** Node, systemd and compose all read a value in single quotes as it stands. */
function assignment(name: string, value: string): string {
  return /^[\w@%+=:,./-]*$/.test(value) ? `${name}=${value}` : `${name}='${value}'`;
}

export function assignments(variables: Readonly<Record<string, string>>): string[] {
  return Object.entries(variables).map(([name, value]) => assignment(name, value));
}

/**
 * Fills in the lines that were left empty and appends the rest. It changes no value and drops no comment, and it
 * reads its own result back to be sure.
 */
export function withVariables(text: string, wanted: Readonly<Record<string, string>>): Checked<string> {
  const before = variablesOf(text);
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  let after = text;
  for (const [name, value] of Object.entries(wanted)) {
    const present = given(before, name);
    if (present === value) continue;
    if (present !== undefined)
      return refusal(`${code(name)} already has another value there.`, "Remove that line, or use another `--file`.");
    const empty = new RegExp(`^(\\uFEFF?[ \\t]*(?:export +)?)${name} *=[ \\t]*(?:""|'')?[ \\t]*(#.*)?$`, "gm");
    const line = assignment(name, value);
    const filled = after.replace(empty, (_, start: string, note?: string) => start + line + (note ? ` ${note}` : ""));
    after = filled === after ? after + (after === "" || after.endsWith("\n") ? "" : newline) + line + newline : filled;
  }
  const [expected, read] = [{ ...before, ...wanted }, variablesOf(after)];
  const misread = Object.keys(expected).find((name) => given(expected, name) !== given(read, name));
  if (misread === undefined) return { ok: true, value: after };
  return refusal(`${code(misread)} would not be read back as it is.`, "Look for a stray quote, there or in its value.");
}
