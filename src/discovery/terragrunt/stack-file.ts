import { posix } from "node:path";
import { leavesRoot } from "../../config/repository/patterns.ts";
import { code } from "../../domain/text/text.ts";
import type { Bindings } from "../hcl/evaluator.ts";
import { type Expression, isBlock, literal, members } from "../hcl/expression.ts";
import { ANYTHING, at, exactly, object, truth, type Values } from "../hcl/values.ts";
import { type Document, openDocument, parseConfig } from "./config.ts";
import { absolute, type Autoinclude } from "./disk.ts";
import { readFiles, type Site } from "./site.ts";

export const STACK_FILE = "terragrunt.stack.hcl";
const OVERRIDES_FILE = "terragrunt.autoinclude.stack.hcl";

const KINDS = ["unit", "stack"] as const;
const PLACEMENT = new Set(["path", "no_dot_terragrunt_stack"]);
const ARGUMENTS = new Set([...PLACEMENT, "source", "values", "no_validation", "mutable", "update_source_with_cas"]);

/** A `unit` or `stack` block, as it is written. */
interface Block {
  kind: (typeof KINDS)[number];
  name: string;
  file: string;
  body: Expression;
}

/** The same, evaluated. */
export interface Declared extends Pick<Block, "kind" | "name" | "file"> {
  value: Values;
  /** Of a unit. */
  autoinclude: Autoinclude | null;
  /** Of a stack: the blocks that its `autoinclude` adds to its stack file, or replaces there. */
  injected: readonly Declared[];
}

export interface StackFile {
  locals: Values;
  declared: Declared[];
  /** The files of the tree that it includes. */
  included: string[];
}

/**
 * Evaluates `site.file` as Terragrunt 1.1 does. Included files are evaluated as if they stood in it. Whatever is not
 * understood is a problem on the trail, because a unit that went missing would be planned as a destroy.
 */
export function readStackFile(site: Site): StackFile | undefined {
  const document = openDocument(site);
  if (document === undefined) return undefined;
  const { disk } = site.world;
  const directory = posix.dirname(site.file);
  const locals = document.name("local");
  const included = includedFiles(site, document);
  const written = [
    ...blocksIn(site, disk.real(site.file), document.body, ["locals", "include"]),
    ...included.flatMap((file) => blocksOfFile(site, file)),
  ];
  const injected = disk.mounts.get(directory)?.injected ?? [];
  const overrides = posix.join(directory, OVERRIDES_FILE);
  const committed =
    injected.length === 0 && disk.kind(overrides) === "file" ? blocksOfFile(site, disk.real(overrides), false) : [];
  for (const blocks of [written, committed, injected]) refuseRepeats(site, blocks);
  const replaced = new Set([...committed, ...injected].map(addressOf));
  const blocks = [...written.filter((block) => !replaced.has(addressOf(block))), ...committed];

  const placed = blocks.map((block) => ({ ...block, value: argumentsOf(document, block, PLACEMENT) }));
  const siblings = referencesTo([...placed, ...injected], directory);
  const declared = blocks.map((block) => declare(site, document, block, siblings));
  return { locals, declared: [...declared, ...injected], included };
}

/** Where a block generates to, from the repository's root. Undefined when that is not known, or is not allowed. */
export function generatedPath(directory: string, block: Values): string | undefined {
  const written = exactly(at(block, "path"));
  const flag = at(block, "no_dot_terragrunt_stack");
  const beside = flag.every((value) => value === null) ? false : truth(flag);
  if (written === undefined || beside === undefined || /^[/\uE002]/.test(written)) return undefined;
  const below = posix.normalize(written).replace(/\/$/, "");
  if (written === "" || leavesRoot(below) || (beside && below === ".")) return undefined;
  return posix.join(directory, beside ? "." : ".terragrunt-stack", below);
}

function addressOf({ kind, name }: Pick<Block, "kind" | "name">): string {
  return `${kind} "${name}"`;
}

function refuse({ trail }: Site, file: string, where: Expression | null, summary: string, remedy: string): void {
  trail.problems.add({ summary, remedy, file, line: where?.kind === "object" ? where.line : undefined });
  trail.failed = true;
}

function refuseUnknown(site: Site, file: string, where: Expression, name: string, holder: string): void {
  const summary = `Planlock does not know what ${code(name)} does in ${holder}, so the stack's units cannot be listed.`;
  refuse(
    site,
    file,
    where,
    summary,
    "Correct it or remove it. Planlock reads the stack files of Terragrunt 1.0 and 1.1.",
  );
}

function refuseRepeats(site: Site, blocks: readonly Pick<Block, "kind" | "name" | "file">[]): void {
  const seen = new Set<string>();
  for (const block of blocks) {
    const address = addressOf(block);
    if (seen.has(address)) refuse(site, block.file, null, `The stack has ${code(address)} twice.`, "Rename one.");
    seen.add(address);
  }
}

function includedFiles(site: Site, document: Document): string[] {
  const { disk } = site.world;
  const blocks = members(document.body).flatMap(([type, content]) => (type === "include" ? members(content) : []));
  return blocks.flatMap(([label, body]) => {
    const path = isBlock(body) ? at(document.evaluate(body), "path") : ANYTHING;
    const [found] = exactly(path) === undefined ? [] : readFiles(site, path, site.directory, "includes").paths;
    if (found !== undefined) return disk.real(found);
    const summary = `The ${code("path")} of ${code(`include "${label}"`)} is not known to be a file in the repository.`;
    const remedy = "Give the block a label, and the path of a committed file that does not depend on the environment.";
    refuse(site, disk.real(site.file), body, summary, remedy);
    return [];
  });
}

function blocksOfFile(site: Site, file: string, mayAutoinclude = true): Block[] {
  site.trail.read(file, "read");
  const body = parseConfig(site, file);
  return body === undefined ? [] : blocksIn(site, file, body, [], mayAutoinclude);
}

/** Terragrunt drops an `autoinclude` in a block that is itself injected, with no warning. */
function blocksIn(
  site: Site,
  file: string,
  body: Expression,
  others: readonly string[],
  mayAutoinclude = true,
): Block[] {
  const blocks: Block[] = [];
  for (const [type, content] of members(body)) {
    const kind = KINDS.find((known) => known === type);
    const [[name, inner] = ["", content]] = members(content);
    if (kind !== undefined && isBlock(content) && isBlock(inner)) blocks.push({ kind, name, file, body: inner });
    else if (!others.includes(type)) refuseUnknown(site, file, content, type, "this file");
  }
  for (const block of blocks) {
    for (const [name, content] of members(block.body)) {
      if (ARGUMENTS.has(name) || (name === "autoinclude" && mayAutoinclude && isBlock(content))) continue;
      refuseUnknown(site, file, block.body, name, code(addressOf(block)));
    }
  }
  return blocks;
}

function argumentsOf(document: Document, { body }: Block, names: ReadonlySet<string>, bound?: Bindings): Values {
  const entries = members(body).flatMap(([name, value]): [Expression, Expression][] =>
    names.has(name) ? [[literal(name), value]] : [],
  );
  return document.evaluate({ kind: "object", entries }, bound);
}

/** `unit.NAME.path` and `stack.NAME.path`. */
function referencesTo(blocks: readonly Pick<Declared, "kind" | "name" | "value">[], directory: string): Bindings {
  const placeOf = (value: Values): Values => {
    const path = generatedPath(directory, value);
    return object([["path", path === undefined ? ANYTHING : [absolute(path)]]]);
  };
  return new Map(
    KINDS.map((kind) => [
      kind,
      object(blocks.filter((block) => block.kind === kind).map(({ name, value }) => [name, placeOf(value)])),
    ]),
  );
}

function declare(site: Site, document: Document, block: Block, siblings: Bindings): Declared {
  const { kind, name, file } = block;
  const value = argumentsOf(document, block, ARGUMENTS, siblings);
  const declared: Declared = { kind, name, file, value, autoinclude: null, injected: [] };
  const [, body] = members(block.body).find(([type]) => type === "autoinclude") ?? [];
  if (body === undefined) return declared;
  if (kind === "stack") {
    const injected = blocksIn(site, file, body, [], false).map((inner) => declare(site, document, inner, siblings));
    return { ...declared, injected };
  }
  for (const [type, content] of members(body)) {
    if (type === "include" || type === "locals") refuseUnknown(site, file, content, type, `an ${code("autoinclude")}`);
  }
  // What fails here, Terragrunt leaves for the generated unit to evaluate, where it may read other files.
  const { trail } = site;
  const failed = trail.failed;
  trail.failed = false;
  const autoinclude = { file, body, value: document.sections(body, siblings) };
  if (trail.failed) trail.giveUp(`the ${code("autoinclude")} of ${code(addressOf(block))} cannot be followed`);
  trail.failed ||= failed;
  return { ...declared, autoinclude };
}
