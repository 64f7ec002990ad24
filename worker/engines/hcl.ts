/** Spelling `$` and `%` as escapes keeps any text from being read as a template. */
function hclString(text: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `"${text.replace(/[\p{Cc}"\\$%]/gu, escape)}"`;
}

/** An HCL expression whose value is exactly the given JSON value. */
export function hclLiteral(value: unknown): string {
  if (typeof value === "string") return hclString(value);
  if (Array.isArray(value)) return `[${value.map(hclLiteral).join(", ")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, member]) => `${hclString(key)} = ${hclLiteral(member)}`);
  return `{ ${members.join(", ")} }`;
}
