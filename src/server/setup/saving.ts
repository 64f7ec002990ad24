import { randomBytes } from "node:crypto";
import { chown, rename, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { assignments, readEnvFile, withVariables } from "../../config/environment/env-file.ts";
import { given } from "../../config/environment/environment.ts";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";
import type { RegisteredApp } from "../github/accounts/registration.ts";
import { isLoopback } from "./choices.ts";
import type { Destination } from "./destination.ts";

type Variables = Record<string, string>;

function create(file: string, content: string): Promise<void> {
  return writeFile(file, content, { flag: "wx", mode: 0o600, flush: true });
}

/** The App's homepage is the address that was chosen. On loopback no proxy stands between it and the server. */
function addressVariables({ external_url }: RegisteredApp, { environment }: Destination): Variables {
  if (external_url === undefined) return {};
  const { origin, protocol, port, hostname } = new URL(external_url);
  const direct = protocol === "http:" && isLoopback(origin);
  const variables = {
    PLANLOCK_URL: origin,
    ...(direct && port !== "" && { PORT: port }),
    ...(direct && hostname === "127.0.0.1" && { HOST: hostname }),
  };
  return Object.fromEntries(Object.entries(variables).filter(([name]) => given(environment, name) === undefined));
}

function variablesFor(app: RegisteredApp, destination: Destination): Variables {
  return {
    APP_ID: String(app.id),
    ...(app.webhook_secret && { WEBHOOK_SECRET: app.webhook_secret }),
    ...(app.client_id && { GITHUB_CLIENT_ID: app.client_id }),
    ...(app.client_secret && { GITHUB_CLIENT_SECRET: app.client_secret }),
    ...destination.variables,
    ...addressVariables(app, destination),
  };
}

/** Read anew, since it may have been edited while the browser was at GitHub. */
async function amend(file: string, variables: Variables): Promise<void> {
  const before = await readEnvFile(file);
  const after = before.ok ? withVariables(before.value, variables) : before;
  if (!after.ok) throw new Error(after.problems.map(({ summary }) => summary).join(" "));
  const fresh = `${file}.${randomBytes(4).toString("hex")}`;
  try {
    await create(fresh, after.value);
    const owner = await stat(file).catch(() => undefined);
    if (owner && process.getuid?.() === 0) await chown(fresh, owner.uid, owner.gid);
    await rename(fresh, file);
  } finally {
    await rm(fresh, { force: true });
  }
}

async function createFirst(files: readonly string[], content: string): Promise<string | undefined> {
  for (const file of files) {
    try {
      await create(file, content);
      return file;
    } catch {
      continue;
    }
  }
  return undefined;
}

/**
 * GitHub gives the credentials once. So they first go whole into a spare file, which is removed only when they are
 * safe in their places. Where no file at all can be written, the terminal is what is left.
 */
export async function saveApp(app: RegisteredApp, destination: Destination): Promise<Checked<Variables>> {
  const { file, keyPath } = destination;
  const variables = variablesFor(app, destination);
  const { PRIVATE_KEY_PATH: _path, ...others } = variables;
  const whole = `${assignments({ ...others, PRIVATE_KEY: Buffer.from(app.pem).toString("base64") }).join("\n")}\n`;
  const suffix = `app-${app.id}-${randomBytes(4).toString("hex")}`;
  const spare = await createFirst([`${file}.${suffix}`, join(tmpdir(), `planlock-${suffix}.env`)], whole);
  try {
    await create(keyPath, app.pem);
    await amend(file, variables);
  } catch (error) {
    if (spare === undefined) process.stdout.write(whole);
    const place = spare === undefined ? "printed in the terminal" : `kept in ${code(spare)}`;
    return refusal(
      `The App is registered, but its settings could not be added to ${code(file)}: ${messageOf(error)}`,
      `They are all ${place}. Copy them over, and then install the App from its page on GitHub.`,
    );
  }
  if (spare !== undefined) await rm(spare, { force: true }).catch(() => {});
  return { ok: true, value: variables };
}
