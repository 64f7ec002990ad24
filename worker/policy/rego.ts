/** What Planlock reads in Rego by itself, to catch the policies that conftest would pass without having judged anything. */

export interface Source {
  /** From the repository root. */
  name: string;
  text: string;
}

const PACKAGE = /^\uFEFF?[ \t]*package[ \t]+((?:[\w.]|\["[^"\\\n]*"\])+)/m;
/** The names that conftest queries, at the start of a line and not as a function's. */
const RULE = /^[ \t]*(?:default[ \t]+)?((?:deny|violation|warn)(?:_[A-Za-z\d]+)*)(?![\w(])/gm;

/** Holds the guard alone, so its denials are errors. */
export const GUARD_PACKAGE = "planlock_guard";

function packageOf({ text }: Source): string | undefined {
  return PACKAGE.exec(text)?.[1];
}

function rulesIn({ text }: Source): { rule: string; offset: number }[] {
  return Array.from(text.matchAll(RULE), ({ 1: rule = "", index }) => ({ rule, offset: index }));
}

/** Whether `own` has rules, or is a library that one of the others names. */
export function takesPart(own: readonly Source[], all: readonly Source[]): boolean {
  if (own.some((source) => rulesIn(source).length > 0)) return true;
  const names = new Set(own.map(({ name }) => name));
  const others = all.filter(({ name }) => !names.has(name));
  const roots = new Set(own.flatMap((source) => packageOf(source)?.split(/[.[]/)[0] ?? []));
  return [...roots].some((root) => others.some(({ text }) => new RegExp(`\\bdata\\.${root}\\b`).test(text)));
}

/**
 * conftest counts as passed a `deny` that is `true` or a string, and passes over members that are not messages.
 * This policy denies where that happens. A name such as `deny_limit` may still hold a constant.
 */
export function guardFor(sources: readonly Source[]): string {
  const checks = new Map<string, string>();
  for (const source of sources) {
    const namespace = packageOf(source);
    for (const { rule, offset } of namespace === undefined ? [] : rulesIn(source)) {
      const reference = `data.${namespace}.${rule}`;
      if (rule.startsWith("warn") || checks.has(reference)) continue;
      const place = `${source.name}:${source.text.slice(0, offset).split("\n").length}`;
      const message = `${place}: \`${rule}\` gives something other than messages, which conftest would count as a pass. Write it as \`${rule} contains "MESSAGE" if { ... }\`.`;
      const test = rule.includes("_") ? "unheard" : "unheard_or_single";
      checks.set(reference, `deny contains ${JSON.stringify(message)} if ${test}(${reference})`);
    }
  }
  return [
    `package ${GUARD_PACKAGE}`,
    "import rego.v1",
    "unheard(value) if value == true",
    'unheard(value) if { is_set(value); some item in value; not type_name(item) in {"string", "object"} }',
    "unheard_or_single(value) if unheard(value)",
    'unheard_or_single(value) if { type_name(value) in {"string", "object"}; count(value) > 0 }',
    ...checks.values(),
  ].join("\n");
}
