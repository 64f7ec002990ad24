/** The HCL functions whose first argument is a file that they read. */
export const READS_A_FILE = /^(templatefile|file(exists|md5|(base64)?(sha\d+)?))$/;
/** Where the part of a `fileset` pattern starts that is not a plain path. */
export const WILDCARD = /[*?[{\\]/;

/**
 * Whether the tools may match a pattern differently from Planlock: they clean out `.`, `..` and `//`, and disagree on
 * `[!`. The caller then counts every file below the pattern's start.
 */
export function isDoubtful(pattern: string): boolean {
  return /\[!|\/\.{0,2}(\/|$)/.test(pattern);
}
