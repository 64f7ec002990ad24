import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { Problem } from "../../domain/text/problem.ts";
import { type Expression, fromJson, members, OPAQUE } from "./expression.ts";
import { JsonSyntax } from "./json.ts";
import { NativeSyntax } from "./native.ts";
import { MAX_BLOCKS, MAX_NESTING, Scanner, SyntaxFault } from "./scanner.ts";
import { unquoted } from "./template.ts";

/** Strings are templates in `json`, and plain in `json-values`. */
export type Syntax = "native" | "json" | "json-values";

export interface Parsed {
  /** With a fault, whatever could still be made out. */
  body: Expression;
  fault: Omit<Problem, "file"> | null;
}

const MAX_SALVAGED = 5000;

const NOT_HCL = {
  summary: "This is not valid HCL.",
  remedy: "Check the braces, quotes and commas here and just above. `tofu validate` gives the details.",
};
const NOT_JSON = {
  summary: "This is not valid JSON.",
  remedy: "Check the braces, quotes and commas. JSON allows no comments and no trailing commas.",
};
const UTF_16 = { summary: "The file is saved as UTF-16.", remedy: "Save it as UTF-8.", line: 1 };
const CR_ALONE = { summary: "The file's lines end in CR alone.", remedy: "Save it with LF or CRLF.", line: 1 };
const TOO_MANY_BLOCKS = {
  summary: `The file has more than ${MAX_BLOCKS / 1000},000 blocks and labels.`,
  remedy: "Split it into smaller files.",
};
const TOO_DEEP = {
  summary: `An expression here is nested too deeply to be read: more than ${MAX_NESTING} brackets, steps or operators.`,
  remedy: "Split it into several locals.",
};

export function parseFile(bytes: Buffer, syntax: Syntax): Parsed {
  const text = legacyHookDecode(bytes);
  // The tools would take all that follows a comment for a part of it.
  const oldMac = syntax === "native" && text.includes("\r") && !text.includes("\n");
  const parsed = parseText(oldMac ? text.replaceAll("\r", "\n") : text, syntax);
  const fault = bytes.subarray(0, 4).includes(0) ? UTF_16 : oldMac ? CR_ALONE : parsed.fault;
  return { body: parsed.body, fault };
}

export function parseText(text: string, syntax: Syntax): Parsed {
  const scanner = new Scanner(text);
  const { body, fault } = syntax === "native" ? new NativeSyntax(scanner).file() : parseJson(scanner, syntax);
  if (fault === null) return { body, fault };
  const invalid = syntax === "native" ? NOT_HCL : NOT_JSON;
  const problem = { invalid, "too-deep": TOO_DEEP, "too-many-blocks": TOO_MANY_BLOCKS }[fault.kind];
  return {
    body: salvage(text, fault.kind === "too-many-blocks" ? OPAQUE : body),
    fault: { ...problem, line: fault.line },
  };
}

/** Text with interpolations in it. Undefined when they are not valid. */
export function parseTemplate(text: string): Expression | undefined {
  const scanner = new Scanner(text);
  const parsed = attempt(() => scanner.whole(() => unquoted(new NativeSyntax(scanner))));
  return parsed instanceof SyntaxFault ? undefined : parsed;
}

/** One expression, as a variable's value is written on a command line. Undefined when it is not valid. */
export function parseExpression(text: string): Expression | undefined {
  const scanner = new Scanner(text);
  const parsed = attempt(() => {
    const expression = scanner.whole(() => new NativeSyntax(scanner).expression(true));
    return scanner.peek(true) === "" ? expression : scanner.fail();
  });
  return parsed instanceof SyntaxFault ? undefined : parsed;
}

function parseJson(scanner: Scanner, syntax: Syntax): { body: Expression; fault: SyntaxFault | null } {
  const { budget } = scanner;
  // Some strings, such as descriptions, are no templates, and need not be valid as one.
  const meaning = (text: string): Expression => {
    if (syntax === "json-values" || !/[$%]\{/.test(text)) return budget.leaf("text", text);
    const { depth } = budget;
    const template = attempt(() => unquoted(new NativeSyntax(new Scanner(text, budget, scanner.line))));
    if (template instanceof SyntaxFault && template.kind === "too-deep") throw template;
    budget.depth = depth;
    return template instanceof SyntaxFault ? OPAQUE : template;
  };
  const body = attempt(() => new JsonSyntax(scanner, meaning).file());
  return body instanceof SyntaxFault ? { body: OPAQUE, fault: body } : { body, fault: null };
}

function attempt(read: () => Expression): Expression | SyntaxFault {
  try {
    return read();
  } catch (error) {
    if (error instanceof SyntaxFault) return error;
    throw error;
  }
}

/** A broken root must stay a root and keep its modules, or a change to one of them would pass unplanned. */
function salvage(text: string, partial: Expression): Expression {
  const backend = /^[ \t]*"?(?:backend"?[\s:{]{0,200}"?(\w+)|cloud"?[\s:]{0,200}\{)/m.exec(text);
  const found = members(partial).some(
    ([type, body]) => type === "terraform" && members(body).some(([name]) => name === "backend" || name === "cloud"),
  );
  const sources = new Set<string | undefined>();
  for (const [, source] of text.matchAll(/\bsource"?\s*[=:]\s*"(\.\.?\/[^"\n$]*)"/g)) {
    if (sources.add(source).size >= MAX_SALVAGED) break;
  }
  const guessed = fromJson({
    ...(backend !== null && !found && { terraform: { backend: { [backend[1] ?? "remote"]: {} } } }),
    ...(/^[ \t]*provider[ \t]+"/m.test(text) && { provider: { salvaged: {} } }),
    module: Object.fromEntries([...sources].map((source) => [`salvaged ${source}`, { source }])),
  });
  return { kind: "list", items: [partial, guessed] };
}
