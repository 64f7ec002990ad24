import type { Package } from "../stacks/stack.ts";

/** A package's file name is the nearest thing that it has to a version. */
export function packageName({ url, sha256 }: Package): string {
  const path = url.replace(/[?#].*/, "");
  return `${path.split("/").at(-1)} (sha256 ${sha256.slice(0, 12)})`;
}
