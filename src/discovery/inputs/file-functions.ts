/** The HCL functions whose first argument is a file that they read. */
export const READS_A_FILE = /^(templatefile|file(exists|md5|(base64)?(sha\d+)?))$/;
/** Where the part of a `fileset` pattern starts that is not a plain path. */
export const WILDCARD = /[*?[{\\]/;

/** The tools clean `.`, `..` and `//` out of a pattern, and differ on `[!`. Such a one stands for all below its start. */
export function isDoubtful(pattern: string): boolean {
  return /\[!|\/\.{0,2}(\/|$)/.test(pattern);
}
