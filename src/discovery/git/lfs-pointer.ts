export const MAX_POINTER_BYTES = 1024;

const POINTER =
  /^version (?:https:\/\/(?:git-lfs|hawser)\.github\.com\/spec\/v1|http:\/\/git-media\.io\/v\/2)\n(ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d{1,15})$/;

export interface Pointer {
  oid: string;
  size: number;
  /**
   * The pointer uses an LFS extension: a program on its author's machine has to turn the stored object into the file.
   */
  hasExtension: boolean;
}

/** A pointer, with the path from the root that messages name. */
export type LfsFile = Pointer & { path: string };

/** As git-lfs does, it passes over line endings and blank lines. */
export function parsePointer(text: string): Pointer | undefined {
  const [, extension, oid, size] = POINTER.exec(text.trim().replace(/(\r?\n)+/g, "\n")) ?? [];
  return oid === undefined ? undefined : { oid, size: Number(size), hasExtension: extension !== undefined };
}
