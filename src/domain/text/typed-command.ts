import { code } from "./text.ts";

/** Editors turn `--` into a dash, so those count too. */
export function isFlag(word: string): boolean {
  return /^[-–—]/.test(word);
}

/** A comment command as someone must type it, in backticks. */
export function typed(name: string, ...words: string[]): string {
  const quoted = words
    .map((word) => (isFlag(word) ? `./${word}` : word))
    .map((word) => (/^[^\s"]+$/.test(word) ? word : `"${word.replace(/["\\]/g, "\\$&")}"`));
  return code([`/${name}`, ...quoted].join(" "));
}
