import { InvalidArgumentError } from "commander";
import { AuditEvent } from "../../domain/audit/audit.ts";
import { parsePosition, type Position } from "../../protocol/audit/chain.ts";

// These two load the audit log's schemas, so `planlock audit` imports them only once it is the chosen command.

export function parseKinds(text: string, earlier: string[] = []): string[] {
  const { kind } = AuditEvent.shape;
  const kinds = text.split(",").map((each) => each.trim().toLowerCase());
  if (kinds.every((each) => kind.safeParse(each).success)) return [...earlier, ...kinds];
  throw new InvalidArgumentError(`Choose from ${kind.options.join(", ")}.`);
}

export function parseHead(text: string): Position {
  const position = parsePosition(text);
  if (position !== undefined) return position;
  throw new InvalidArgumentError("Give it as `planlock audit verify` prints it: a number, `:` and 64 hex digits.");
}
