import { asWriter, type CommandDefinition } from "../definition.ts";

export const HELP: CommandDefinition<"help"> = {
  help: { usage: "/planlock help", who: "write access", does: "Lists these. `/planlock` may precede any command." },
  parse: () => ({ kind: "help" }),
  handle: (input) => asWriter(input, () => ({ kind: "answering", answer: { kind: "help" } })),
};
