import { needsRole } from "../approval/commenter-rules.ts";
import { isOpen, notFork } from "../approval/pull-request-rules.ts";
import { fromStored } from "../blockers/blocker.ts";
import { currentDiscovery, type RuleContext } from "../pulls/rule-context.ts";
import { affectedStacks, type Affected } from "../pulls/stack-status.ts";
import type { Discovery } from "../stacks/discovery.ts";
import type { Draft } from "../subjects/draft.ts";
import { refuse, type Command, type CommandName, type Progress, type RequestOf } from "./command.ts";

/** What a command's handler is given. `request` is the command's own, narrowed to its kind. */
export interface Input<Name extends CommandName> {
  draft: Draft & RuleContext;
  command: Command;
  request: RequestOf<Name>;
}

/** The same, once discovery has found the affected stacks. */
export type WithStacks<Name extends CommandName> = Input<Name> & { all: readonly Affected[]; found: Discovery };

/** All that there is to one comment command. */
export interface CommandDefinition<Name extends CommandName> {
  /** Its row in the answer to `/planlock help`. */
  help: { usage: string; who: string; does: string };
  /** Reads the words after its name, when the webhook comes. The result is stored. */
  parse: (words: readonly string[]) => RequestOf<Name> | RequestOf<"invalid">;
  /** Decides on it, in the pull request's next reconcile. It must check who wrote the command. */
  handle: (input: Input<Name>) => Progress;
}

export function asWriter<Name extends CommandName>({ draft, command }: Input<Name>, act: () => Progress): Progress {
  const blockers = needsRole(draft.facts, command.author, "write");
  return blockers.length > 0 ? refuse(...blockers) : act();
}

/** Refuses on a pull request whose code may not run: one that has ended, or comes from a fork. */
export function whileRunnable({ facts }: RuleContext, act: () => Progress): Progress {
  const blockers = [...isOpen(facts), ...notFork(facts)];
  return blockers.length > 0 ? refuse(...blockers) : act();
}

/** As `whileRunnable`, and the command stays pending until discovery has found the affected stacks. */
export function withStacks<Name extends CommandName>(
  input: Input<Name>,
  act: (input: WithStacks<Name>) => Progress,
): Progress {
  return whileRunnable(input.draft, () => {
    const current = currentDiscovery(input.draft);
    if (current.kind === "pending") return { kind: "pending" };
    if (current.kind === "failed") return refuse(...fromStored(current.blockers));
    return act({ ...input, all: affectedStacks(input.draft, current.found), found: current.found });
  });
}
