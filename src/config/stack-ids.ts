export { isGlob } from "../core/glob/glob.ts";
export { splitTarget, stackGlob } from "../core/glob/stacks.ts";

export function stackId(path: string, target: string | null): string {
  return target === null ? path : `${path}@${target}`;
}
