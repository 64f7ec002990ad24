import { z } from "zod";

/**
 * What one change, a pull request or a move of its base, alters and depends on. Where two footprints do not overlap,
 * discovery finds the same stacks for the one change with or without the other. A footprint may cover too much, never
 * too little, and a change without one overlaps every other.
 */
export const Footprint = z.object({
  /** The files and directories that it changes. Every path here stands for all that is below it too. */
  changed: z.array(z.string()),
  /** Where its stacks read, or would read a file if there were one. */
  reads: z.array(z.string()),
  /** The directories of its stacks and their modules. Markdown in these is no input, nor is what lies in `nested`. */
  owns: z.array(z.string()),
  /** The other stacks and modules within `owns`. */
  nested: z.array(z.string()),
  /** Facts about stacks that it alters and that it depends on, such as "readers of network". They match as text. */
  alters: z.array(z.string()),
  assumes: z.array(z.string()),
});
export type Footprint = z.infer<typeof Footprint>;

export function isMarkdown(path: string): boolean {
  return /\.(md|markdown|mdx)$/i.test(path);
}

/** Nearest first, ending with the root, which is ".". */
function directoriesAbove(path: string): string[] {
  const above: string[] = [];
  for (let end = path.lastIndexOf("/"); end > 0; end = path.lastIndexOf("/", end - 1)) above.push(path.slice(0, end));
  return path === "." ? [] : [...above, "."];
}

/** Whether a path counts as an input by lying in one of `owns`. */
export function ownedBy({ owns, nested }: Pick<Footprint, "owns" | "nested">): (path: string) => boolean {
  const [owned, others] = [new Set(owns), new Set(nested)];
  return (path) => {
    const nearest = directoriesAbove(path).find((directory) => owned.has(directory) || others.has(directory));
    return nearest !== undefined && owned.has(nearest) && !isMarkdown(path);
  };
}

/** Whether a change to any of `paths` could affect the footprint's change. */
export function isTouched(footprint: Footprint, paths: readonly string[]): boolean {
  const whole = new Set([...footprint.changed, ...footprint.reads]);
  // A link or a file can take the place of a directory on the way.
  const onTheWay = new Set([...whole, ...footprint.owns].flatMap((path) => [path, ...directoriesAbove(path)]));
  const isOwned = ownedBy(footprint);
  return paths.some(
    (path) => onTheWay.has(path) || isOwned(path) || directoriesAbove(path).some((directory) => whole.has(directory)),
  );
}

function bearsOn(first: Footprint, second: Footprint): boolean {
  const assumed = new Set(second.assumes);
  return first.alters.some((fact) => assumed.has(fact)) || isTouched(second, first.changed);
}

export function overlap(first: Footprint | undefined, second: Footprint | undefined): boolean {
  return first === undefined || second === undefined || bearsOn(first, second) || bearsOn(second, first);
}
