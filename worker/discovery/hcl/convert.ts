import type { Node } from "web-tree-sitter";
import { bare, type Expression, literal, OPAQUE } from "./expression.ts";

const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t" };

/** Turns a body of the syntax tree into an expression. What has a syntax error in it becomes opaque. */
export function convertBody(body: Node | undefined): Expression & { kind: "object" } {
  return {
    kind: "object",
    entries: partsOf(body).flatMap((item): [Expression, Expression][] => {
      if (item.type !== "attribute" && item.type !== "block") return [];
      const [name, ...rest] = partsOf(item);
      const key = literal(name?.text ?? "");
      if (item.type === "attribute") return [[key, item.hasError ? OPAQUE : convert(rest[0])]];
      const labels = rest.filter(({ type }) => type === "string_lit" || type === "identifier");
      const line = item.startPosition.row + 1;
      const content = labels.reduceRight<Expression>(
        (inner, label) => ({
          kind: "object",
          entries: [[label.type === "identifier" ? literal(label.text) : convert(label), inner]],
          line,
        }),
        { ...convertBody(rest.find(({ type }) => type === "body")), line },
      );
      return [[key, content]];
    }),
  };
}

export function partsOf(node: Node | undefined): Node[] {
  return (node?.namedChildren ?? []).filter((child) => child.type !== "comment");
}

function expressionsOf(node: Node | undefined): Expression[] {
  return partsOf(node).flatMap((child) => (child.type === "expression" ? [convert(child)] : []));
}

function convert(node: Node | undefined): Expression {
  switch (node?.type) {
    case undefined:
      return OPAQUE;
    case "expression":
    case "literal_value":
    case "collection_value":
    case "template_expr":
    case "for_expr":
    case "operation":
      return terms(partsOf(node))[0] ?? OPAQUE;
    case "numeric_lit":
    case "bool_lit":
      return bare(node.text);
    case "null_lit":
      return { kind: "null" };
    case "variable_expr":
      return { kind: "name", name: node.text };
    case "string_lit":
    case "quoted_template":
    case "heredoc_template":
      return template(node);
    case "tuple":
      return { kind: "list", items: expressionsOf(node) };
    case "object":
      return { kind: "object", entries: partsOf(node).flatMap(element) };
    case "function_call":
      return call(node);
    case "conditional":
      return choose(linksOf(node).map(convert));
    case "unary_operation":
    case "binary_operation": {
      const operator = node.children.find((child) => !child.isNamed && !"()".includes(child.type))?.type ?? "";
      return { kind: "operation", operator, parts: terms(partsOf(node)) };
    }
    case "for_tuple_expr":
    case "for_object_expr": {
      const [first = OPAQUE, second] = expressionsOf(node);
      return loop(node, "for_intro", second === undefined ? null : first, second ?? first);
    }
    case "template_for": {
      const body = partsOf(node).filter(({ type }) => type !== "template_for_start");
      return {
        kind: "opaque",
        parts: [loop(node, "template_for_start", null, { kind: "opaque", parts: terms(body) })],
      };
    }
    default:
      return { kind: "opaque", parts: terms(partsOf(node)) };
  }
}

/** The grammar gives attribute and index steps as siblings of what they apply to. */
function terms(nodes: readonly Node[]): Expression[] {
  const done: Expression[] = [];
  for (const node of nodes) {
    if (node.type === "get_attr" || node.type === "index") {
      const [inner] = partsOf(node);
      const key = inner?.type === "new_index" ? expressionsOf(inner)[0] : literal(inner?.text.replace(".", "") ?? "");
      done.push({ kind: "step", target: done.pop() ?? OPAQUE, key: key ?? OPAQUE });
    } else if (node.type === "splat") {
      done.push({ kind: "opaque", parts: [done.pop() ?? OPAQUE] });
    } else {
      done.push(convert(node));
    }
  }
  return done;
}

/** The grammar groups `a ? b : c ? d : e` from the left, and HCL from the right. This gives all five in a row. */
function linksOf(conditional: Node): Node[] {
  return partsOf(conditional).flatMap((part, index) => {
    const inner = part.firstChild;
    return index !== 1 && inner?.type === "conditional" ? linksOf(inner) : [part];
  });
}

function choose([condition = OPAQUE, chosen, ...rest]: readonly Expression[]): Expression {
  return chosen === undefined ? condition : { kind: "either", condition, options: [chosen, choose(rest)] };
}

function element(node: Node): [Expression, Expression][] {
  if (node.type !== "object_elem") return [];
  const [key = OPAQUE, value = OPAQUE] = expressionsOf(node);
  return [[key.kind === "name" && node.firstChild?.text === key.name ? literal(key.name) : key, value]];
}

function call(node: Node): Expression {
  const [name, list] = partsOf(node);
  const args = expressionsOf(list);
  const spread = partsOf(list).at(-1)?.type === "ellipsis";
  return {
    kind: "call",
    line: node.startPosition.row + 1,
    name: name?.text.replace(/^core::/, "") ?? "",
    args: spread ? [...args.slice(0, -1), { kind: "opaque", parts: args.slice(-1) }] : args,
  };
}

function loop(node: Node, introType: string, key: Expression | null, value: Expression): Expression {
  const parts = partsOf(node);
  const intro = parts.find(({ type }) => type === introType);
  const grouped = parts.some(({ type }) => type === "ellipsis");
  return {
    kind: "for",
    names: partsOf(intro).flatMap((part) => (part.type === "identifier" ? [part.text] : [])),
    source: expressionsOf(intro)[0] ?? OPAQUE,
    key,
    value: grouped ? { kind: "opaque", parts: [value] } : value,
    test: expressionsOf(parts.find(({ type }) => type === "for_cond"))[0] ?? literal("true"),
  };
}

function template(node: Node): Expression {
  const { text } = node;
  const quoted = node.type !== "heredoc_template";
  const children = node.type === "string_lit" ? [] : partsOf(node);
  // A heredoc's last line break is left out, which makes one a fit wrapper for a JSON string.
  const [from, to] = quoted ? [1, text.length - 1] : [text.indexOf("\n") + 1, text.lastIndexOf("\n")];
  return stretch({ text, offset: node.startIndex, quoted }, children, from, to);
}

interface Source {
  text: string;
  offset: number;
  quoted: boolean;
}

/** The grammar's literal nodes drop white space at their edges, so the text is cut from the source. */
function stretch(source: Source, children: readonly Node[], start: number, end: number): Expression {
  const { text, offset, quoted } = source;
  const parts: Expression[] = [];
  let from = start;
  const textUpTo = (to: number): void => {
    let piece = text.slice(from, Math.max(from, to));
    if (text.startsWith("~}", from - 2)) piece = piece.trimStart();
    if (text.startsWith("{~", to + 1)) piece = piece.trimEnd();
    if (piece !== "") parts.push(literal(unescape(piece, quoted)));
  };
  for (const child of children) {
    if (child.type !== "template_interpolation" && child.type !== "template_directive") continue;
    if (child.startIndex - offset < start || child.endIndex - offset > end) continue;
    textUpTo(child.startIndex - offset);
    parts.push(child.type === "template_directive" ? directive(source, child) : (expressionsOf(child)[0] ?? OPAQUE));
    from = child.endIndex - offset;
  }
  textUpTo(end);
  return parts.length > 1 ? { kind: "template", parts } : (parts[0] ?? literal(""));
}

function directive(source: Source, node: Node): Expression {
  const children = partsOf(partsOf(node)[0]);
  const marks = children.filter(({ type }) => /^template_(if_intro|else_intro|if_end)$/.test(type));
  if (marks.length === 0) return convert(node);
  const options = marks.flatMap((mark, index) => {
    const next = marks[index + 1];
    if (next === undefined) return index === 1 ? [literal("")] : [];
    // A mark's node may begin with the white space before it.
    const end = next.startIndex - source.offset + next.text.indexOf("%{");
    return [stretch(source, children, mark.endIndex - source.offset, end)];
  });
  return { kind: "either", condition: expressionsOf(marks[0])[0] ?? OPAQUE, options };
}

function unescape(text: string, quoted: boolean): string {
  const plain = text.replace(/([$%])\1\{/g, "$1{");
  if (!quoted) return plain;
  return plain.replace(/\\(u[\da-fA-F]{4}|U000[\da-fA-F]{5}|.)/g, (_, escape: string) =>
    escape.length > 1 ? String.fromCodePoint(Number.parseInt(escape.slice(1), 16)) : (ESCAPES[escape] ?? escape),
  );
}
