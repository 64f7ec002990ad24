import { createRequire } from "node:module";
import { Language, type Node, Parser } from "web-tree-sitter";
import { decodeText, encodingOf } from "../../../src/config/encoding.ts";
import type { Problem } from "../../../src/core/problem.ts";
import { messageOf } from "../../../src/core/text.ts";
import { convertBody, partsOf } from "./convert.ts";
import { type Expression, fromJson, literal, members, numberKeys, OPAQUE } from "./expression.ts";

/** Strings are templates in `json`, and plain in `json-values`. */
export type Syntax = "native" | "json" | "json-values";

export interface Parsed {
  /** With a fault, whatever could still be made out. */
  body: Expression;
  fault: Omit<Problem, "file"> | null;
}

const PARSE_TIMEOUT_MS = 30_000;
const SYNTAX_REMEDY = "Check the braces, quotes and commas here and just above. `tofu validate` gives the details.";

export class HclParser {
  readonly #parser: Parser;

  private constructor(parser: Parser) {
    this.#parser = parser;
  }

  static async load(): Promise<HclParser> {
    await Parser.init();
    const grammar = createRequire(import.meta.url).resolve(
      "@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm",
    );
    const language = await Language.load(grammar);
    return new HclParser(new Parser().setLanguage(language));
  }

  parse(bytes: Buffer, syntax: Syntax): Parsed {
    const text = decodeText(bytes).replace(/\r\n?/g, "\n");
    try {
      const parsed = syntax === "native" ? this.#native(text) : this.#json(text, syntax);
      if (encodingOf(bytes) === "utf-8") return parsed;
      return { ...parsed, fault: { summary: "The file is saved as UTF-16.", remedy: "Save it as UTF-8.", line: 1 } };
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      const fault = { summary: "The file is nested too deeply to be read.", remedy: "Flatten its expressions." };
      return { body: salvage(text, OPAQUE), fault };
    }
  }

  /** Text with interpolations in it. Undefined when they are not valid. */
  template(text: string): Expression | undefined {
    if (!/[$%]\{/.test(text)) return literal(text);
    const { body, fault } = this.#native(`value = <<PLANLOCK_END\n${text}\nPLANLOCK_END`);
    return fault === null ? members(body)[0]?.[1] : undefined;
  }

  #native(text: string): Parsed {
    const first = this.#attempt(text);
    if (first.fault === null) return first;
    const respelled = respell(text);
    const { body, fault } = respelled === text ? first : this.#attempt(respelled);
    return { body: fault === null ? body : salvage(text, body), fault };
  }

  #attempt(text: string): Parsed {
    const deadline = Date.now() + PARSE_TIMEOUT_MS;
    const tree = this.#parser.parse(`${text}\n`, null, { progressCallback: () => Date.now() > deadline });
    if (tree === null) {
      this.#parser.reset();
      return { body: OPAQUE, fault: { summary: "The file takes too long to read.", remedy: "Split it up." } };
    }
    try {
      const top = partsOf(tree.rootNode);
      const body = convertBody(top.find(({ type }) => type === "body"));
      if (!tree.rootNode.hasError && top[0]?.type !== "object") return { body, fault: null };
      const lines = text.trimEnd().split("\n");
      // The grammar lets a string run over lines, and so notices a lost quote late.
      const unclosed = lines.findIndex((source) => /^\s*[\w-]+\s*=\s*"[^"$%]*$/.test(source)) + 1;
      const line = Math.min(errorLine(tree.rootNode), unclosed || lines.length);
      return { body, fault: { summary: "This is not valid HCL.", remedy: SYNTAX_REMEDY, line } };
    } finally {
      tree.delete();
    }
  }

  #json(text: string, syntax: Syntax): Parsed {
    try {
      JSON.parse(text);
    } catch (error) {
      const position = /position (\d+)/.exec(messageOf(error))?.[1];
      const line =
        position === undefined ? this.#attempt(text).fault?.line : text.slice(0, +position).split("\n").length;
      const remedy = "Check the braces, quotes and commas. JSON allows no comments and no trailing commas.";
      return { body: salvage(text, OPAQUE), fault: { summary: "This is not valid JSON.", remedy, line: line ?? 1 } };
    }
    const template = (value: string): Expression =>
      syntax === "json-values" ? literal(value) : (this.template(value) ?? OPAQUE);
    return { body: fromJson(JSON.parse(numberKeys(text)), template), fault: null };
  }
}

/** The grammar rejects two things that HCL allows: `1e3`, and a key in parentheses on the line after a name. */
function respell(text: string): string {
  return text
    .replace(/(?<=[\s=(,[*])(\d+)(?=[eE][+-]?\d+\b)/g, "$1.0")
    .replace(/^([ \t]*)\(((?:[^()\n]|\((?:[^()\n]|\([^()\n]*\))*\))+)\)(?=[ \t]*(?::|=(?!=)))/gm, '$1"${$2}"');
}

function errorLine(root: Node): number {
  let node = root;
  for (;;) {
    const { children } = node;
    const next = children.find((child) => child.hasError || child.isMissing);
    if (next !== undefined) {
      node = next;
    } else if (node.isMissing) {
      return (node.parent?.parent?.type === "block" ? node.parent.parent : node).startPosition.row + 1;
    } else {
      // An error that swallows the file starts with the items that were fine.
      const culprit = children.find(({ type }) => !["body", "block", "attribute", "comment"].includes(type));
      return (culprit ?? node).startPosition.row + 1;
    }
  }
}

/** A broken root must stay a root and keep its modules, or a change to one of them would pass unplanned. */
function salvage(text: string, partial: Expression): Expression {
  const backend = /^\s*"?(?:backend"?[\s:{]*"?(\w+)|cloud"?[\s:]*\{)/m.exec(text);
  const found = members(partial).some(
    ([type, body]) => type === "terraform" && members(body).some(([name]) => name === "backend" || name === "cloud"),
  );
  const sources = [...text.matchAll(/\bsource"?\s*[=:]\s*"(\.\.?\/[^"\n$]*)"/g)].map(([, source]) => source);
  const guessed = fromJson({
    terraform: backend === null || found ? {} : { backend: { [backend[1] ?? "remote"]: {} } },
    provider: /^\s*provider\s+"/m.test(text) ? { salvaged: {} } : {},
    module: Object.fromEntries(sources.map((source) => [`salvaged ${source}`, { source }])),
  });
  return { kind: "list", items: [partial, guessed] };
}
