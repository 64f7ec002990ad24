import { z } from "zod";
import { code, plural } from "../text/text.ts";

export const MAX_LISTED_FILES = 100;

export const ChangedFile = z.object({
  /** From the repository root. */
  path: z.string(),
  /** `generated` is code of Terragrunt's making, with blocks that no committed file spells out. */
  change: z.enum(["rewritten", "deleted", "mode", "generated"]),
});
export type ChangedFile = z.infer<typeof ChangedFile>;

/** How the files that a plan leaves for its apply differ from those that were committed or downloaded. */
export const ChangedFiles = z.object({
  listed: z.array(ChangedFile).max(MAX_LISTED_FILES),
  omitted: z.int(),
  /** New files are only counted, since a plan chooses their names and could put a value in one. */
  added: z.int(),
});
export type ChangedFiles = z.infer<typeof ChangedFiles>;

const VERBS: Record<ChangedFile["change"], string> = {
  rewritten: "rewrote",
  deleted: "deleted",
  mode: "changed the mode of",
  generated: "generated blocks that no committed file spells out, in",
};

/** A clause for each file, to follow "The plan". */
export function fileClauses(files: ChangedFiles | undefined): string[] {
  const { listed = [], omitted = 0 } = files ?? {};
  return [
    ...listed.map(({ path, change }) => `${VERBS[change]} ${code(path)}`),
    ...(omitted > 0 ? [`changed ${plural(omitted, "more file")}`] : []),
  ];
}

/** Empty when it added none. */
export function addedSentence(files: ChangedFiles | undefined): string {
  return files?.added ? `The plan left ${plural(files.added, "new file")} for its apply, which its log lists.` : "";
}
