import { z } from "zod";
import { duration, list } from "../domain/settings/values.ts";
import { stackPattern } from "../config/repository/layer-fields.ts";
import { refusal, type Checked } from "../domain/text/problem.ts";
import { code, moment, printable, some } from "../domain/text/text.ts";
import { FreezesReply, type FreezeRequest } from "../protocol/operator-api/freezes.ts";
import { chooseRepository, get, post, printJson, printTable } from "./api.ts";
import { findReach, splitPatterns, trailingRepository } from "./freeze-scope.ts";
import { printNotes, refuse } from "./problems.ts";

export interface FreezeOptions {
  reason?: string;
  for?: string;
  stacks?: string[];
  name?: string;
  lift?: string | true;
  list: boolean;
  by?: string;
  json: boolean;
}

const DEFAULT_NAME = "incident";

const Scope = z.object({ for: duration("365d").optional(), stacks: list(stackPattern).default([]) });

/** Null for `--list`. A bare `planlock freeze` is refused, so that nobody takes a listing for a freeze. */
function orderOf(options: FreezeOptions): Checked<FreezeRequest | null> {
  const { reason, lift, name } = options;
  const by = options.by ?? process.env.USER ?? "operator";
  if ([reason !== undefined, lift !== undefined, options.list].filter(Boolean).length !== 1)
    return refusal("Nothing was frozen or lifted.", "Give one of `--reason TEXT`, `--lift [NAME]` and `--list`.");
  if (reason === undefined) {
    if ((options.for ?? options.stacks ?? name) !== undefined)
      return refusal("`--for`, `--stacks` and `--name` go only with `--reason`.", "A freeze is lifted whole, by name.");
    return {
      ok: true,
      value: lift === undefined ? null : { kind: "lift", by, name: lift === true ? DEFAULT_NAME : lift },
    };
  }
  const scope = Scope.safeParse({ ...options, stacks: options.stacks?.flatMap(splitPatterns) });
  if (!scope.success) {
    const [issue] = scope.error.issues;
    return refusal(`\`--${String(issue?.path[0])}\` is not valid, so nothing was frozen.`, issue?.message ?? "");
  }
  const { stacks, for: forMs = null } = scope.data;
  if (stacks.some((glob) => glob.startsWith("!")))
    return refusal("A freeze takes no `!`, so nothing was frozen.", "Name the stacks that it covers.");
  return { ok: true, value: { kind: "set", by, name: name ?? DEFAULT_NAME, reason, stacks, forMs } };
}

/** The freeze is on by now, whatever this finds. */
async function reportReach(repository: string, name: string, stacks: string[], json: boolean): Promise<number> {
  const reach =
    stacks.length === 0
      ? { summary: `The freeze ${code(name)} covers every stack.`, slips: [] }
      : await findReach(repository, name, stacks);
  if (Array.isArray(reach)) {
    const summary = `The freeze ${code(name)} is on, but Planlock could not check that \`--stacks\` matches any stack.`;
    printNotes([{ summary, remedy: "Check the spelling, or freeze without `--stacks` to cover them all." }, ...reach]);
    return 0;
  }
  (json ? process.stderr : process.stdout).write(`${printable(reach.summary)}\n`);
  return reach.slips.length > 0 ? refuse(reach.slips) : 0;
}

export async function runFreeze(named: string | undefined, options: FreezeOptions): Promise<number> {
  // No freeze has a slash in its name, so `--lift OWNER/REPO` names the repository.
  if (named === undefined && typeof options.lift === "string" && options.lift.includes("/"))
    return runFreeze(options.lift, { ...options, lift: true });
  const order = orderOf(options);
  if (!order.ok) return refuse(order.problems);
  const trailing = named === undefined ? await trailingRepository(options.stacks ?? []) : undefined;
  if (trailing !== undefined) {
    printNotes([{ summary: `${code(trailing)} is taken as the repository, and not as a stack.`, remedy: "" }]);
    return runFreeze(trailing, { ...options, stacks: options.stacks?.slice(0, -1) });
  }
  const repository = await chooseRepository(named);
  if (!repository.ok) return refuse(repository.problems);
  const path = `/repos/${repository.value}/freezes`;
  const reply = await (order.value === null ? get(path, FreezesReply) : post(path, order.value, FreezesReply));
  if (!reply.ok) return refuse(reply.problems);

  const { freezes, running } = reply.value;
  const listed = freezes.flatMap(({ name, reason = "", stacks, when }) =>
    when.kind === "dated" ? { name, reason, stacks, ...when } : [],
  );
  if (options.json) {
    printJson(
      listed.map(({ name, reason, stacks, from, until }) => ({
        name,
        reason,
        stacks,
        from: new Date(from),
        until: until === null ? null : new Date(until),
      })),
    );
  } else if (listed.length === 0) {
    process.stdout.write(`No operator's freeze is on in ${printable(repository.value)}.\n`);
  } else {
    const rows = listed.map(({ name, reason, stacks, from, until }) => [
      name,
      stacks.join(", ") || "all",
      moment(from),
      until === null ? "someone lifts it" : moment(until),
      reason,
    ]);
    printTable([`Freeze in ${printable(repository.value)}`, "Stacks", "From", "Until", "Reason"], rows);
  }
  if (order.value?.kind !== "set") return 0;
  if (running.length > 0) {
    const summary = `An apply that has started goes on: ${some(running)}.`;
    printNotes([{ summary, remedy: "Comment `/cancel` on its pull request to interrupt it." }]);
  }
  return reportReach(repository.value, order.value.name, order.value.stacks, options.json);
}
