import { z } from "zod";
import { duration, list } from "../config/fields.ts";
import { stackPattern } from "../config/layer-fields.ts";
import type { Checked } from "../core/problem.ts";
import { moment, printable, some } from "../core/text.ts";
import { FreezesReply, type FreezeOrder } from "../protocol/freezes.ts";
import { chooseRepository, get, post, printJson, printTable, refusal } from "./api.ts";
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
function orderOf(options: FreezeOptions): Checked<FreezeOrder | null> {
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
  const scope = Scope.safeParse(options);
  if (!scope.success) {
    const [issue] = scope.error.issues;
    return refusal(`\`--${String(issue?.path[0])}\` is not valid, so nothing was frozen.`, issue?.message ?? "");
  }
  const { stacks, for: forMs = null } = scope.data;
  if (stacks.some((glob) => glob.startsWith("!")))
    return refusal("A freeze takes no `!`, so nothing was frozen.", "Name the stacks that it covers.");
  return { ok: true, value: { kind: "set", by, name: name ?? DEFAULT_NAME, reason, stacks, forMs } };
}

export async function runFreeze(named: string | undefined, options: FreezeOptions): Promise<number> {
  // No freeze has a slash in its name, so `--lift OWNER/REPO` names the repository.
  if (named === undefined && typeof options.lift === "string" && options.lift.includes("/"))
    return runFreeze(options.lift, { ...options, lift: true });
  const order = orderOf(options);
  if (!order.ok) return refuse(order.problems);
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
      until === null ? "lifted" : moment(until),
      reason,
    ]);
    printTable([`Freeze in ${printable(repository.value)}`, "Stacks", "From", "Until", "Reason"], rows);
  }
  if (order.value?.kind === "set" && running.length > 0) {
    const summary = `An apply that has started goes on: ${some(running)}.`;
    printNotes([{ summary, remedy: "Comment `/cancel` on its pull request to interrupt it." }]);
  }
  return 0;
}
