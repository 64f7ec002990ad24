import { once } from "node:events";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ENV_FILE } from "../config/environment/env-file.ts";
import { given, recordsDirectory } from "../config/environment/environment.ts";
import { refusal, type Checked, type Problem } from "../domain/text/problem.ts";
import { code, printable } from "../domain/text/text.ts";
import { convertManifest, type RegisteredApp } from "../server/github/accounts/registration.ts";
import { typedCommand } from "./invocation.ts";
import { joinNetwork } from "./network.ts";
import { printNotes, printProblems, refuse } from "./problems.ts";
import { choicesFrom, isLoopback, organizationFrom, originFrom, type Answers } from "../server/setup/choices.ts";
import { destinationFor, type Destination } from "../server/setup/destination.ts";
import { listen, type Redemption } from "../server/setup/listener.ts";
import { saveApp } from "../server/setup/saving.ts";

export interface SetupOptions extends Answers {
  file: string;
  port: number;
  code?: string | undefined;
  /** Set by `start`, which goes on by itself. */
  starting?: boolean;
}

const PATIENCE_MS = 3_600_000;

function say(...lines: string[]): void {
  process.stdout.write(`${lines.map(printable).join("\n")}\n`);
}

function stepsAfter(app: RegisteredApp, destination: Destination, options: SetupOptions): string[] {
  const { file, keyPath, variables } = destination;
  const key =
    variables.PLANLOCK_KEY === undefined
      ? "Your `PLANLOCK_KEY` stays as it is."
      : "Back up the new `PLANLOCK_KEY` there: stored plans and holds cannot be read without it.";
  const secret = "GitHub gave it no webhook secret. Set one on its settings page, and the same as `WEBHOOK_SECRET`.";
  const doctor = `${code(typedCommand("doctor"))} in a second terminal`;
  const source = resolve(options.file) === resolve(ENV_FILE) ? "Then" : "Then, with that file's variables set,";
  return [
    `${app.name} is registered. Its settings are in ${code(file)} and its key in ${code(keyPath)}, for you alone to read. ${key}`,
    ...(app.webhook_secret ? [] : [secret]),
    options.starting
      ? `Then go back to the terminal to start Planlock, and run ${doctor}.`
      : `${source} run ${code(typedCommand("start"))}, and ${doctor}.`,
  ];
}

async function redeem(temporaryCode: string, destination: Destination, options: SetupOptions): Promise<Redemption> {
  const app = await convertManifest(destination.apiUrl, temporaryCode);
  const saved = app.ok ? await saveApp(app.value, destination) : app;
  if (!saved.ok) printProblems(saved.problems);
  if (!app.ok) return { kind: "unredeemed", problems: app.problems };
  if (!saved.ok) return { kind: "unsaved", problems: saved.problems };
  const installUrl = app.value.html_url && `${app.value.html_url}/installations/new`;
  const steps = stepsAfter(app.value, destination, options);
  const install = `Install it on your repositories: ${installUrl ?? "see its page on GitHub"}`;
  say("", ...steps.toSpliced(1, 0, "", install));
  return { kind: "saved", steps, installUrl };
}

/** What the page starts with. Flags are judged here, so that a slip shows in the terminal where it was typed. */
function answersFrom(options: SetupOptions, { environment, gitUrl }: Destination): Checked<Answers> {
  const [flag, set] = [options.url, given(environment, "PLANLOCK_URL")].map((url) =>
    url === undefined ? undefined : originFrom(url),
  );
  const problems = [flag, set, organizationFrom(options.org)].flatMap((part) =>
    part?.ok ? [] : (part?.problems ?? []),
  );
  if (problems.length > 0) return { ok: false, problems };
  if (flag?.ok && set?.ok && flag.value !== set.value)
    return refusal(`\`PLANLOCK_URL\` is already ${code(set.value)}.`, "Leave `--url` out, or change that setting.");
  const local = isLoopback(gitUrl) ? `http://localhost:${given(environment, "PORT") ?? 3000}` : undefined;
  const url = flag?.ok ? flag.value : set?.ok ? set.value : local;
  const answers = { url, org: options.org, webhookUrl: options.webhookUrl };
  const choices = flag && choicesFrom(answers, gitUrl);
  return choices?.ok === false ? choices : { ok: true, value: answers };
}

function earlierRecords({ environment, variables }: Destination): Problem[] {
  const directory = join(recordsDirectory(environment), "redis");
  if (variables.PLANLOCK_KEY === undefined || given(environment, "REDIS_URL") || !existsSync(directory)) return [];
  const remedy = "To keep them, set `PLANLOCK_KEY` to their key first. To start afresh, move that directory away.";
  return [
    { summary: `${code(directory)} has an earlier installation's records, which a new key cannot read.`, remedy },
  ];
}

async function throughPage(destination: Destination, options: SetupOptions, stop: AbortSignal): Promise<number> {
  const answers = answersFrom(options, destination);
  if (!answers.ok) return refuse(answers.problems);
  printNotes(earlierRecords(destination));
  const listener = await listen(options.port, {
    answers: answers.value,
    fixedUrl: given(destination.environment, "PLANLOCK_URL"),
    gitUrl: destination.gitUrl,
    redeem: (temporaryCode) => redeem(temporaryCode, destination, options),
  });
  const { port } = new URL(listener.url);
  say(`Open this page to register the App on ${destination.gitUrl}:`, "", `  ${listener.url}`, "");
  say(`If your browser is on another machine, first run there: ssh -L ${port}:127.0.0.1:${port} THIS-HOST`);
  const stopped = stop.aborted ? Promise.resolve() : once(stop, "abort");
  await Promise.race([listener.spent, stopped, sleep(PATIENCE_MS, undefined, { ref: false })]);
  const result = await listener.close();
  if (result !== undefined && result.kind !== "unredeemed") return result.kind === "saved" ? 0 : 1;
  const remedy = "If GitHub has created the App, run set-up again with `--code` and the address in your browser.";
  return refuse([{ summary: "Set-up has stopped, and wrote nothing.", remedy }]);
}

async function withCode(text: string, destination: Destination, options: SetupOptions): Promise<number> {
  const temporaryCode = (URL.canParse(text) ? new URL(text).searchParams.get("code") : text.trim()) ?? "";
  if (/^[\w-]{1,200}$/.test(temporaryCode))
    return (await redeem(temporaryCode, destination, options)).kind === "saved" ? 0 : 1;
  const remedy = "Give the whole address that GitHub sent you back to, in quotes, or the value of its `code`.";
  return refuse([{ summary: "`--code` holds no code.", remedy }]);
}

export async function runSetup(options: SetupOptions): Promise<number> {
  const destination = await destinationFor(options.file, process.env);
  if (!destination.ok) return refuse(destination.problems);
  const network = await joinNetwork(destination.value.environment);
  if (!network.ok) return refuse(network.problems);
  // No signal ends the process between GitHub's one answer and its being saved.
  const stopping = new AbortController();
  const stop = (): void => stopping.abort();
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  for (const signal of signals) process.on(signal, stop);
  try {
    return await (options.code === undefined
      ? throughPage(destination.value, options, stopping.signal)
      : withCode(options.code, destination.value, options));
  } finally {
    for (const signal of signals) process.off(signal, stop);
  }
}
