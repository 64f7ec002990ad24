import { until } from "./installation.mjs";

/** What people see on a pull request, and what they do there. */

export function summaryOf(pull) {
  return pull.comments().find(({ body }) => body.startsWith("<!-- planlock:summary"))?.body ?? "";
}

export function answersTo(pull, comment) {
  return pull.comments().filter(({ body }) => body.startsWith(`<!-- planlock:answer:${comment.id} `));
}

export function conclusions(checks) {
  return ["planlock/plan", "planlock/apply"].map((name) =>
    checks[name] ? (checks[name].conclusion ?? "pending") : "missing",
  );
}

function sight(pull) {
  const comments = pull.comments().map(({ login, body }) => `${login}: ${body.slice(0, 3000)}`);
  return `#${pull.number} shows checks ${conclusions(pull.checks()).join(", ")} and\n${comments.join("\n---\n")}`;
}

export function checks(pull, plan, apply, timeoutMs) {
  const shown = () => conclusions(pull.checks()).join() === [plan, apply].join();
  return until(() => `the checks are ${plan}, ${apply}. ${sight(pull)}`, shown, timeoutMs);
}

export function summary(pull, expected, timeoutMs) {
  const matches = (text) => (typeof expected === "string" ? text.includes(expected) : expected.test(text));
  const look = () => matches(summaryOf(pull)) && summaryOf(pull);
  return until(() => `the summary shows ${String(expected)}. ${sight(pull)}`, look, timeoutMs);
}

export function answer(pull, comment, timeoutMs) {
  return until(
    () => `${comment.body} is answered. ${sight(pull)}`,
    () => answersTo(pull, comment)[0]?.body,
    timeoutMs,
  );
}

export async function command(pull, login, body) {
  return answer(pull, await pull.comment(login, body));
}

export function planIdOf(pull, stack) {
  const section = summaryOf(pull)
    .split("<details>")
    .find((part) => part.startsWith(`<summary><code>${stack}</code>`));
  return /(?:Plan|Preview) `([0-9a-f]{12})`/.exec(section ?? "")?.[1];
}

export function replanned(pull, stack, earlierId) {
  const look = () => ![undefined, earlierId].includes(planIdOf(pull, stack)) && planIdOf(pull, stack);
  return until(() => `${stack} has a plan other than ${earlierId}. ${sight(pull)}`, look);
}

export function rowOf(pull, stack) {
  const row = summaryOf(pull)
    .split("\n")
    .find((line) => line.startsWith(`| \`${stack}\` |`));
  return row
    ?.split("|")
    .slice(2, -1)
    .map((cell) => cell.trim());
}

export async function approved(pull) {
  await checks(pull, "success", "action_required");
  return pull.review("reviewer", "APPROVED");
}

export async function applied(pull) {
  await approved(pull);
  const result = await command(pull, "author", "/apply");
  if (!/\*\*Applied \d+ stacks?\*\*/.test(result)) throw new Error(`It was not applied: ${result}`);
  await checks(pull, "success", "success");
}

export async function merged(pull, options) {
  await pull.merge(options);
  return summary(pull, /Planlock: Merged(\n| with)/);
}

/** Each row's status, by stack. */
export function statuses(pull) {
  const rows = [...summaryOf(pull).matchAll(/^\| `(.+?)` \|.*\| (.+) \|$/gm)];
  return Object.fromEntries(rows.map(([, stack, status]) => [stack, status]));
}

/** Approves what is planned and comments `/apply`. Gives the stacks that were applied, in order. */
export async function round(pull) {
  await checks(pull, "success", "action_required", 180_000);
  await pull.review("reviewer", "APPROVED");
  const result = await answer(pull, await pull.comment("author", "/apply"), 180_000);
  return [...result.matchAll(/^\| `(.+?)` \|.*✅ Applied/gm)].map(([, stack]) => stack);
}
