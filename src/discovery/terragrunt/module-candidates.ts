import { posix } from "node:path";
import { parseText } from "../hcl/parser.ts";
import { at, elementsOf, exactly, firstGap, strings, truth, type Values } from "../hcl/values.ts";
import type { Codebase } from "../modules/codebase.ts";
import { assemble, type Dialect, isSource, loadedBy, type Module, type SourceFile } from "../modules/module.ts";
import type { EvaluatedUnit } from "./evaluate-unit.ts";

/** One root module that a unit may run: its source, under its own files, under those that it generates. */
export interface Candidate {
  module: Module;
  /** Part of it cannot be seen, and may have a backend. */
  partial: boolean;
  remote: boolean;
}

const MAX_VARIANTS = 8;
/** Most generated files only set up providers, and need no parsing. */
const WORTH_PARSING = /\b(backend|cloud|module|locals)"?\s*["{:]|terraform_remote_state|\b(template)?file\w*\(/;

export async function candidatesOf(
  codebase: Codebase,
  evaluated: EvaluatedUnit,
  dialect: Dialect,
): Promise<Candidate[]> {
  const { origins, home, context } = evaluated;
  const blocks = generatedFiles(evaluated.value);
  const variants = Math.max(1, ...blocks.map(({ texts }) => texts.length));
  const unseen = variants > MAX_VARIANTS || blocks.some(({ hidden }) => hidden);
  const candidates: Candidate[] = [];
  for (const origin of [...origins.local, ...(origins.remote ? [null] : [])]) {
    const directory = codebase.layout.resolve(origin ?? home ?? context.directory).path;
    const layers = [...new Set([directory, home ?? directory])].flatMap((layer) => codebase.sourcesIn(layer));
    const names = new Map(layers.map((path) => [posix.basename(path), path]));
    const written = blocks.filter(
      ({ name, skipIfExists, texts }) => texts.length > 0 && !(skipIfExists && names.has(name)),
    );
    const candidate = { partial: unseen || origin === null, remote: origin === null };
    if (written.length === 0 && layers.length === codebase.sourcesIn(directory).length) {
      candidates.push({ module: await codebase.module(directory, dialect), ...candidate });
      continue;
    }
    const committed = await codebase.parse([...names.values()]);
    for (let variant = 0; variant < Math.min(variants, MAX_VARIANTS); variant++) {
      const files = new Map(committed.map((file) => [posix.basename(file.name), file]));
      for (const { name, texts } of written)
        files.set(name, parseGenerated(evaluated, name, texts[variant % texts.length] ?? ""));
      const loaded = loadedBy(dialect, [...files.keys()]).flatMap((name) => files.get(name) ?? []);
      const module = assemble(directory, loaded, context.tree.checkout);
      // What is unknown in a generated file may be why it does not parse.
      module.problems = module.problems.filter(({ file }) => file !== context.file);
      if (variants > MAX_VARIANTS && module.backend?.file === context.file) module.backend.certain = false;
      candidates.push({ ...candidate, module });
    }
  }
  return candidates;
}

function generatedFiles(value: Values): { name: string; texts: string[]; skipIfExists: boolean; hidden: boolean }[] {
  return elementsOf(at(value, "generate")).flatMap((block) => {
    const name = posix.normalize(exactly(at([block], "path")) ?? "generated.tf");
    if (truth(at([block], "disable")) === true || name.includes("/") || !isSource(name)) return [];
    const texts = strings(at([block], "contents"));
    const hidden = texts.some((text) => firstGap(text.trim()) === 0);
    const skipIfExists = exactly(at([block], "if_exists")) === "skip";
    return [{ name, texts: texts.some((text) => WORTH_PARSING.test(text)) ? texts : [], skipIfExists, hidden }];
  });
}

function parseGenerated({ context }: EvaluatedUnit, name: string, text: string): SourceFile {
  const code = text.replace(/^[ \t]*\uE000+[ \t]*$/gm, "");
  const parsed = parseText(code, name.endsWith(".json") ? "json" : "native");
  return { ...parsed, name, path: context.file };
}
