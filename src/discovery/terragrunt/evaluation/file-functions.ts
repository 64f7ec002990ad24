import { posix } from "node:path";
import { filesetGlob } from "../../../domain/glob/glob.ts";
import { code } from "../../../domain/text/text.ts";
import type { Evaluator } from "../../hcl/evaluator.ts";
import { parseTemplate } from "../../hcl/parser.ts";
import {
  ANYTHING,
  boolean,
  concatenate,
  exactly,
  FAILS,
  LISTED,
  set,
  strings,
  union,
  unordered,
  type Values,
} from "../../hcl/values.ts";
import { relative } from "../../inputs/disk.ts";
import { isDoubtful, WILDCARD } from "../../inputs/file-functions.ts";
import { type Found, readFiles, type FileContext } from "./context.ts";

/** Past this many files that a path may be, their contents are not followed. */
export const MAX_CANDIDATES = 64;

const HASHES_A_FILE = /^file(md5|base64|(base64)?sha\d+)$/;

/** The functions that read files. HCL's own start from the file that calls them, and Terragrunt's from the unit. */
export function readWith(
  context: FileContext,
  evaluator: Evaluator,
  name: string,
  args: readonly Values[],
): Values | undefined {
  const [first = ANYTHING, second = ANYTHING] = args;
  const { contents, disk } = context.tree;
  const beside = posix.dirname(context.file);
  const read = (base: string): Found => readFiles(context, first, base, `calls ${code(`${name}()`)} on`);
  const textOf = (path: string): string | undefined => contents.text(disk.real(path));
  switch (name) {
    case "file":
      return eachFile(read(beside), (path) => (textOf(path) === undefined ? ANYTHING : [textOf(path) ?? ""]));
    case "fileexists": {
      const { paths, open } = read(beside);
      return boolean(open || first.length > 1 ? undefined : paths.length > 0);
    }
    case "templatefile": {
      const found = read(beside);
      if (found.paths.length > MAX_CANDIDATES) context.findings.everything ??= found.why;
      return eachFile(found, (path) => render(context, evaluator, path, second));
    }
    case "fileset":
      return fileset(context, first, second, beside, name);
    case "mark_glob_as_read": {
      // Its `**` crosses directories wherever it stands, as in `**.yaml`.
      const globs = strings(args.at(-1) ?? ANYTHING).map((text) => text.replace(/[^/]*(\*\*[^/]|[^/]\*\*).*/s, "**"));
      fileset(context, [""], globs, context.directory, name);
      return unordered(ANYTHING);
    }
    case "read_tfvars_file":
      return eachFile(read(context.directory), (path) => {
        const file = contents.parsed(disk.real(path));
        return file === undefined || file.fault !== null
          ? ANYTHING
          : evaluator.attribute({ kind: "call", name: "jsonencode", args: [file.body] });
      });
    case "sops_decrypt_file":
      return eachFile(read(context.directory), () => ANYTHING);
    case "mark_as_read":
      read(context.directory);
      return first;
    default:
      return HASHES_A_FILE.test(name) ? eachFile(read(beside), () => ANYTHING) : undefined;
  }
}

function eachFile({ paths, open }: Found, content: (path: string) => Values): Values {
  return paths.length > MAX_CANDIDATES ? ANYTHING : union([...paths.map(content), open ? ANYTHING : FAILS]);
}

function render({ tree, findings }: FileContext, evaluator: Evaluator, path: string, variables: Values): Values {
  const real = tree.disk.real(path);
  const text = tree.contents.text(real);
  if (text !== undefined && !tree.templates.has(text)) tree.templates.set(text, parseTemplate(text));
  const template = text === undefined ? undefined : tree.templates.get(text);
  if (template === undefined) {
    findings.everything ??= `its template ${code(real)} cannot be followed`;
    return ANYTHING;
  }
  return evaluator.template(template, variables);
}

export function fileset(
  context: FileContext,
  directories: Values,
  patterns: Values,
  base: string,
  name: string,
): Values {
  const { disk } = context.tree;
  const [directory, pattern] = [exactly(directories), exactly(patterns)];
  const whole = concatenate([strings(directories).map((text) => (text === "" ? "" : `${text}/`)), patterns]);
  const [text = ""] = strings(whole);
  const wildcard = WILDCARD.test(text) ? text.search(WILDCARD) : text.length;
  if (directory === undefined || pattern === undefined || isDoubtful(text.slice(wildcard))) {
    const loose = strings(whole).map((one) =>
      one.replace(/[*?[{\\].*/s, (rest) => (rest.includes("..") ? `${LISTED}/../${LISTED}` : LISTED)),
    );
    readFiles(context, loose, base, `calls ${code(`${name}()`)} on`);
    return [{ entries: [[LISTED, [LISTED]]], sequence: true }];
  }
  const cut = text.lastIndexOf("/", wildcard) + 1;
  const [from, top] = [disk.locate(directory, base), disk.locate(text.slice(0, cut), base)];
  if (from.kind !== "exact" || top.kind !== "exact") return ANYTHING;
  const rest = text.slice(cut);
  const matches = filesetGlob(rest);
  const below = disk.below(top.path, rest.includes("**") ? Infinity : rest.split("/").length);
  context.findings.sought.add(disk.layout.resolve(disk.real(top.path)).path);
  context.findings.budget.spend(below.length / 16);
  const paths = below.filter((path) => disk.kind(path) === "file" && matches(relative(top.path, path)));
  for (const path of paths) context.findings.read(disk.real(path), "read");
  return set(paths.map((path) => relative(from.path, path)));
}
