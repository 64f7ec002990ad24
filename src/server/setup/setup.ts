import { once } from "node:events";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ENV_FILE } from "../../config/environment/env-file.ts";
import { findDatabase } from "../../config/environment/database-address.ts";
import { embeddedBytes } from "../../config/environment/embedded-directory.ts";
import { given, recordsDirectory } from "../../config/environment/environment.ts";
import { typedCommand } from "../../config/environment/typed-command.ts";
import { joinNetwork } from "../../config/network/join.ts";
import { refusal, type Checked, type Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { convertManifest, type RegisteredApp } from "../github/accounts/registration.ts";
import { choicesFrom, isLoopback, organizationFrom, originFrom, type Answers } from "./choices.ts";
import { destinationFor, type Destination } from "./destination.ts";
import { listen, type Redemption } from "./listener.ts";
import { saveApp } from "./saving.ts";

export interface SetupOptions extends Answers {
  file: string;
  port: number;
  code?: string | undefined;
  /** Set by `start`, which goes on by itself. */
  starting?: boolean;
}

/** Where set-up talks to the person who runs it. */
export interface Terminal {
  printLine(text: string): void;
  printNotes(notes: readonly Problem[]): void;
  printProblems(problems: readonly Problem[]): void;
}

interface Setup {
  destination: Destination;
  options: SetupOptions;
  terminal: Terminal;
}

const PAGE_LIFETIME_MS = 3_600_000;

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

async function redeem(temporaryCode: string, { destination, options, terminal }: Setup): Promise<Redemption> {
  const app = await convertManifest(destination.apiUrl, temporaryCode);
  const saved = app.ok ? await saveApp(app.value, destination) : app;
  if (!saved.ok) terminal.printProblems(saved.problems);
  if (!app.ok) return { kind: "unredeemed", problems: app.problems };
  if (!saved.ok) return { kind: "unsaved", problems: saved.problems };
  const installUrl = app.value.html_url && `${app.value.html_url}/installations/new`;
  const steps = stepsAfter(app.value, destination, options);
  const install = `Install it on your repositories: ${installUrl ?? "see its page on GitHub"}`;
  for (const line of ["", ...steps.toSpliced(1, 0, "", install)]) terminal.printLine(line);
  return { kind: "saved", steps, installUrl };
}

/** What the page starts with. Flags are judged here, so that a typo shows in the terminal where it was typed. */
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
  const database = findDatabase(environment);
  const embedded = database.ok && database.value.kind === "embedded" ? [database.value.directory] : [];
  const redis = join(recordsDirectory(environment), "redis");
  // An earlier release's are still in its private Redis.
  const [directory] = [
    ...embedded.filter((each) => embeddedBytes(each) > 0),
    ...(given(environment, "REDIS_URL") === undefined && existsSync(redis) ? [redis] : []),
  ];
  if (variables.PLANLOCK_KEY === undefined || directory === undefined) return [];
  const remedy = "To keep them, set `PLANLOCK_KEY` to their key first. To start afresh, move that directory away.";
  return [
    { summary: `${code(directory)} has an earlier installation's records, which a new key cannot read.`, remedy },
  ];
}

async function throughPage(setup: Setup, stop: AbortSignal): Promise<Checked<boolean>> {
  const { destination, options, terminal } = setup;
  const answers = answersFrom(options, destination);
  if (!answers.ok) return answers;
  terminal.printNotes(earlierRecords(destination));
  const listener = await listen(options.port, {
    answers: answers.value,
    fixedUrl: given(destination.environment, "PLANLOCK_URL"),
    gitUrl: destination.gitUrl,
    redeem: (temporaryCode) => redeem(temporaryCode, setup),
  });
  const { port } = new URL(listener.url);
  const lines = [
    `Open this page to register the App on ${destination.gitUrl}:`,
    "",
    `  ${listener.url}`,
    "",
    `If your browser is on another machine, first run there: ssh -L ${port}:127.0.0.1:${port} THIS-HOST`,
  ];
  for (const line of lines) terminal.printLine(line);
  const stopped = stop.aborted ? Promise.resolve() : once(stop, "abort");
  await Promise.race([listener.spent, stopped, sleep(PAGE_LIFETIME_MS, undefined, { ref: false })]);
  const result = await listener.close();
  if (result !== undefined && result.kind !== "unredeemed") return { ok: true, value: result.kind === "saved" };
  const remedy = "If GitHub has created the App, run set-up again with `--code` and the address in your browser.";
  return refusal("Set-up has stopped, and wrote nothing.", remedy);
}

async function withCode(text: string, setup: Setup): Promise<Checked<boolean>> {
  const temporaryCode = (URL.canParse(text) ? new URL(text).searchParams.get("code") : text.trim()) ?? "";
  if (/^[\w-]{1,200}$/.test(temporaryCode))
    return { ok: true, value: (await redeem(temporaryCode, setup)).kind === "saved" };
  const remedy = "Give the whole address that GitHub sent you back to, in quotes, or the value of its `code`.";
  return refusal("`--code` holds no code.", remedy);
}

/** Registers an App. Its value is whether the settings were saved: if not, the terminal has been told why. */
export async function setUp(options: SetupOptions, terminal: Terminal, stop: AbortSignal): Promise<Checked<boolean>> {
  const destination = await destinationFor(options.file, process.env);
  if (!destination.ok) return destination;
  const network = await joinNetwork(destination.value.environment);
  if (!network.ok) return network;
  const setup = { destination: destination.value, options, terminal };
  return options.code === undefined ? throughPage(setup, stop) : withCode(options.code, setup);
}
