import { readFileSync } from "node:fs";
import { ZodError } from "zod";
import { extracted } from "../../support/github-schemas.ts";

/** By query, on one line. */
export const QUERIES: Record<string, object> = JSON.parse(
  readFileSync(new URL("../../fixtures/github-schemas/queries.json", import.meta.url), "utf8"),
);

const ABSENT = { type: "absent" };

function isBelow(path: string, under: string | undefined): boolean {
  if (under === undefined) return true;
  return under === "" ? path !== "" : path.startsWith(`${under}.`) || path.startsWith(`${under}[`);
}

function merged(one, other) {
  const properties = { ...one.properties };
  for (const [name, schema] of Object.entries<object>(other.properties ?? {}))
    properties[name] = name in properties ? { allOf: [properties[name], schema] } : schema;
  const required = [...(one.required ?? []), ...(other.required ?? [])];
  return { ...one, ...other, ...(Object.keys(properties).length > 0 && { properties }), required };
}

/** Each form that a value may take: one type and one enum value each, with null last. */
function formsOf(schema): any[] {
  if (schema.$ref) return formsOf((extracted as any).definitions[schema.$ref.split("/").at(-1)]);
  const { allOf = [], anyOf, oneOf, ...own } = schema;
  const branches = anyOf ?? oneOf;
  let forms = [own];
  for (const options of [...allOf.map(formsOf), ...(branches ? [branches.flatMap(formsOf)] : [])])
    forms = forms.flatMap((form) => options.map((option) => merged(form, option)));
  return forms
    .flatMap(({ enum: values, ...form }) =>
      values
        ? values.map((value) => ({ ...form, type: value === null ? "null" : typeof value, value }))
        : [form.type ?? (form.properties ? "object" : "string")].flat().map((type) => ({ ...form, type })),
    )
    .toSorted((first, second) => Number(first.type === "null") - Number(second.type === "null"));
}

/**
 * Where `read` departs from a schema of GitHub's. It gets a made-up value that records which fields it asks for. Then
 * it gets the value again for each other form that the schema allows one of those fields, null and absent among them.
 * `fixed` has the values, by path, that lead `read` on to further fields.
 */
export function departures(schema: object, read: (value: any) => unknown, fixed: Record<string, unknown> = {}) {
  const [refused, asked, published] = [new Set<string>(), new Set<string>(), new Set<string>()];

  function explore(choices: Record<string, number>, under: string | undefined): void {
    const met = new Map<string, any[]>();
    const make = (path: string, forms: any[]) => {
      met.set(path, forms);
      const form = forms[choices[path] ?? 0];
      if (form.type === "absent") return undefined;
      if (form.type === "null") return null;
      if ("value" in form) return form.value;
      if (path in fixed) return fixed[path];
      if (form.type === "array") return [make(`${path}[]`, formsOf(form.items ?? {}))];
      if (form.type === "boolean") return false;
      if (form.type === "integer" || form.type === "number") return 1;
      if (form.type === "string")
        return form.format === "date-time" || path.endsWith("_at") ? "2026-01-01T00:00:00Z" : "a".repeat(40);
      const field = (name: string) => {
        const at = path === "" ? name : `${path}.${name}`;
        asked.add(at);
        const own = form.properties?.[name];
        if (own === undefined) return undefined;
        published.add(at);
        return make(at, [...formsOf(own), ...(form.required?.includes(name) ? [] : [ABSENT])]);
      };
      // Zod also asks whether it is a promise, or a plain object.
      const isField = (name): name is string => typeof name === "string" && !["then", "constructor"].includes(name);
      return new Proxy(
        {},
        {
          get: (target, name) => (isField(name) ? field(name) : target[name]),
          has: (_target, name) => isField(name) && field(name) !== undefined,
        },
      );
    };
    try {
      read(make("", formsOf(schema)));
    } catch (error) {
      if (!(error instanceof ZodError)) throw error;
      const form = met.get(under ?? "")?.[choices[under ?? ""] ?? 0];
      const plain = ["absent", "null"].includes(form.type) || "value" in form;
      const where = error.issues.map(({ path }) => path.join(".").replace(/(^|\.)0\b/g, "[]"));
      refused.add(
        plain
          ? `${under || "all"} is ${form.value ?? form.type}`
          : `${under || "all"} as ${form.type}: ${where.join()}`,
      );
      if (under === undefined) return;
    }
    for (const [path, forms] of met) {
      if (isBelow(path, under))
        for (let index = 1; index < forms.length; index++) explore({ ...choices, [path]: index }, path);
    }
  }

  explore({}, undefined);
  return [...refused, ...[...asked].filter((path) => !published.has(path)).map((path) => `${path} is not published`)];
}
