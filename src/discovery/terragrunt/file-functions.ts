import { posix } from "node:path";
import { filesetGlob } from "../../domain/glob/glob.ts";
import { code } from "../../domain/text/text.ts";
import type { Evaluator } from "../hcl/evaluator.ts";
import { parseTemplate } from "../hcl/parser.ts";
import { isDoubtful, WILDCARD } from "../inputs/file-functions.ts";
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
} from "../hcl/values.ts";
import { relative } from "./disk.ts";
import { type Found, readFiles, type Site } from "./site.ts";

/** Past this many files that a path may be, their contents are not followed. */
export const MAX_CANDIDATES = 64;

const HASHES_A_FILE = /^file(md5|base64|(base64)?sha\d+)$/;

/** The functions that read files. HCL's own start from the file that calls them, and Terragrunt's from the unit. */
export function readWith(site: Site, evaluator: Evaluator, name: string, args: readonly Values[]): Values | undefined {
  const [first = ANYTHING, second = ANYTHING] = args;
  const { contents, disk } = site.world;
  const beside = posix.dirname(site.file);
  const read = (base: string): Found => readFiles(site, first, base, `calls ${code(`${name}()`)} on`);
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
      if (found.paths.length > MAX_CANDIDATES) site.trail.everything ??= found.why;
      return eachFile(found, (path) => render(site, evaluator, path, second));
    }
    case "fileset":
      return fileset(site, first, second, beside, name);
    case "mark_glob_as_read":
      // Its `**` crosses directories wherever it stands, as in `**.yaml`.
      fileset(
        site,
        [""],
        strings(args.at(-1) ?? ANYTHING).map((text) => text.replace(/[^/]*(\*\*[^/]|[^/]\*\*).*/s, "**")),
        site.directory,
        name,
      );
      return unordered(ANYTHING);
    case "read_tfvars_file":
      return eachFile(read(site.directory), (path) => {
        const file = contents.parsed(disk.real(path));
        return file === undefined || file.fault !== null
          ? ANYTHING
          : evaluator.attribute({ kind: "call", name: "jsonencode", args: [file.body] });
      });
    case "sops_decrypt_file":
      return eachFile(read(site.directory), () => ANYTHING);
    case "mark_as_read":
      read(site.directory);
      return first;
    default:
      return HASHES_A_FILE.test(name) ? eachFile(read(beside), () => ANYTHING) : undefined;
  }
}

function eachFile({ paths, open }: Found, content: (path: string) => Values): Values {
  return paths.length > MAX_CANDIDATES ? ANYTHING : union([...paths.map(content), open ? ANYTHING : FAILS]);
}

function render({ world, trail }: Site, evaluator: Evaluator, path: string, variables: Values): Values {
  const real = world.disk.real(path);
  const text = world.contents.text(real);
  if (text !== undefined && !world.templates.has(text)) world.templates.set(text, parseTemplate(text));
  const template = text === undefined ? undefined : world.templates.get(text);
  if (template === undefined) {
    trail.everything ??= `its template ${code(real)} cannot be followed`;
    return ANYTHING;
  }
  return evaluator.template(template, variables);
}

export function fileset(site: Site, directories: Values, patterns: Values, base: string, name: string): Values {
  const { disk } = site.world;
  const [directory, pattern] = [exactly(directories), exactly(patterns)];
  const whole = concatenate([strings(directories).map((text) => (text === "" ? "" : `${text}/`)), patterns]);
  const [text = ""] = strings(whole);
  const wildcard = WILDCARD.test(text) ? text.search(WILDCARD) : text.length;
  if (directory === undefined || pattern === undefined || isDoubtful(text.slice(wildcard))) {
    const loose = strings(whole).map((one) =>
      one.replace(/[*?[{\\].*/s, (rest) => (rest.includes("..") ? `${LISTED}/../${LISTED}` : LISTED)),
    );
    readFiles(site, loose, base, `calls ${code(`${name}()`)} on`);
    return [{ entries: [[LISTED, [LISTED]]], sequence: true }];
  }
  const cut = text.lastIndexOf("/", wildcard) + 1;
  const [from, top] = [disk.locate(directory, base), disk.locate(text.slice(0, cut), base)];
  if (from.kind !== "exact" || top.kind !== "exact") return ANYTHING;
  const rest = text.slice(cut);
  const matches = filesetGlob(rest);
  const below = disk.below(top.path, rest.includes("**") ? Infinity : rest.split("/").length);
  site.trail.sought.add(disk.layout.resolve(disk.real(top.path)).path);
  site.trail.budget.spend(below.length / 16);
  const paths = below.filter((path) => disk.kind(path) === "file" && matches(relative(top.path, path)));
  for (const path of paths) site.trail.read(disk.real(path), "read");
  return set(paths.map((path) => relative(from.path, path)));
}
