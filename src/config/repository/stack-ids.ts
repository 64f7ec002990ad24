export { isGlob } from "../../domain/glob/glob.ts";
export { splitTarget, stackGlob } from "../../domain/glob/stacks.ts";

export function stackId(path: string, target: string | null): string {
  return target === null ? path : `${path}@${target}`;
}
