import { setTimeout as sleep } from "node:timers/promises";
import { CHECK_NAMES } from "../domain/approval/branch-rules.ts";
import type { Pull } from "./github/driving/pull.ts";
import { heading, say, showChecks, showComment } from "./narration.ts";
import type { DemoServices } from "./services.ts";

const WAIT_MS = 60_000;

function stack(address: string, resources: Record<string, string>): string {
  const backend = ["address", "lock_address", "unlock_address"].map((key) => `    ${key} = "${address}"\n`).join("");
  const blocks = Object.entries(resources).map(
    ([name, body]) => `resource "terraform_data" "${name}" {\n  ${body}\n}\n`,
  );
  const output = `output "database_id" {\n  value = terraform_data.database.id\n}\n`;
  return [`terraform {\n  backend "http" {\n${backend}  }\n}\n`, ...blocks, output].join("\n");
}

function expect(happened: boolean, what: string): void {
  if (!happened) throw new Error(`The demo did not go as it should: it expected that ${what}.`);
}

/** Waits on what a person would see on GitHub. */
class Watcher {
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  async until<T>(what: string, look: () => T | undefined | false): Promise<T> {
    for (const deadline = Date.now() + WAIT_MS; ; await sleep(50, undefined, { signal: this.#signal })) {
      const seen = look();
      if (seen !== undefined && seen !== false) return seen;
      expect(Date.now() < deadline, what);
    }
  }

  async checks(pull: Pull, plan: string, apply: string): Promise<void> {
    await this.until(`the checks of #${pull.number} end as ${plan} and ${apply}`, () => {
      const checks = pull.checks();
      return checks[CHECK_NAMES.plan]?.conclusion === plan && checks[CHECK_NAMES.apply]?.conclusion === apply;
    });
  }

  summary(pull: Pull, showing: string): Promise<string> {
    const look = (): string | undefined =>
      pull.comments().find(({ body }) => body.startsWith("<!-- planlock:summary") && body.includes(showing))?.body;
    return this.until(`the comment says "${showing}"`, look);
  }

  async answer(pull: Pull, login: string, command: string): Promise<string> {
    const { id } = await pull.comment(login, command);
    return this.until(
      `${command} is answered`,
      () => pull.comments().find(({ body }) => body.includes(`planlock:answer:${id} `))?.body,
    );
  }
}

/** Every claim that it makes is checked against the stand-in and the state, and a false one throws. */
export async function walkThrough({ github, states }: DemoServices, signal: AbortSignal): Promise<void> {
  const watch = new Watcher(signal);
  const code = (resources: Record<string, string>): Record<string, string> => ({
    "shop/main.tf": stack(states.address("shop"), resources),
  });
  const inState = (): string[] => states.state("shop")?.resources.map(({ name }) => name) ?? [];
  const databaseId = (): unknown => states.state("shop")?.outputs.database_id?.value;
  const repository = await github.createRepository({
    owner: "acme",
    name: "infra",
    files: { "README.md": "# infra\n" },
    requiredChecks: Object.values(CHECK_NAMES),
  });
  repository.setRole("reviewer", "write");

  heading("Setting the scene: pull request #1 creates a database and a web server.");
  const database = 'triggers_replace = "eu-1"';
  const first = await repository.openPull({ branch: "shop", files: code({ database, web: 'input = "v1"' }) });
  await watch.checks(first, "success", "action_required");
  await first.review("reviewer", "APPROVED");
  await watch.answer(first, "author", "/apply");
  await watch.checks(first, "success", "success");
  await first.merge();
  await watch.summary(first, "Planlock: Merged\n");
  const original = databaseId();
  say(`It is planned, approved, applied and merged. The state holds: ${inState().join(", ")}.`);

  heading("1. Pull request #2 adds a cache and updates the web server. It also moves the database, which replaces it.");
  const wanted = { database, web: 'input = "v2"', cache: 'input = "small"' };
  const pull = await repository.openPull({
    branch: "cache",
    files: code({ ...wanted, database: 'triggers_replace = "us-1"' }),
  });
  await watch.checks(pull, "failure", "action_required");
  showComment(await watch.summary(pull, "1 stack blocked"));
  showChecks(pull);

  heading("2. The author comments /apply all the same.");
  const refusal = await watch.answer(pull, "author", "/apply");
  showComment(refusal);
  expect(refusal.includes("Refused") && !inState().includes("cache"), "a blocked plan is refused");

  heading("3. The author pushes a fix that leaves the database where it is.");
  await pull.push(code(wanted));
  await watch.checks(pull, "success", "action_required");
  showComment(await watch.summary(pull, "awaiting approval"));
  showChecks(pull);

  heading("4. A reviewer approves the plan, and the author comments /apply.");
  await pull.review("reviewer", "APPROVED");
  await watch.summary(pull, "ready to apply");
  showComment(await watch.answer(pull, "author", "/apply"));
  await watch.checks(pull, "success", "success");
  showChecks(pull);

  heading("5. Both checks are green, so the pull request can merge.");
  await pull.merge();
  showComment(await watch.summary(pull, "Planlock: Merged\n"));
  expect(inState().includes("cache"), "the cache was created");
  expect(original !== undefined && databaseId() === original, "the database was kept");
  expect(github.violations.length === 0, `GitHub's limits were kept: ${github.violations.join("; ")}`);
  say(`The state holds: ${inState().join(", ")}. The database is the one that #1 created.`);
}
