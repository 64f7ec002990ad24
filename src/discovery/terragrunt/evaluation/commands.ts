import { isBelow } from "../../../config/repository/patterns.ts";
import { code } from "../../../domain/text/text.ts";
import { ANYTHING, exactly, firstGap, LISTED, ROOT, strings, type Values } from "../../hcl/values.ts";
import type { FileContext } from "./context.ts";

/** What a command prints cannot be known, but for the usual way to ask for the repository's root. */
export function runCommand(context: FileContext, args: readonly Values[]): Values {
  const words = args.filter((word) => !exactly(word)?.startsWith("--terragrunt-"));
  if (words.map(exactly).join(" ") === "git rev-parse --show-toplevel") return [ROOT];
  context.findings.ranCommand = true;
  readCommand(context, words.flat(), [context.directory]);
  return ANYTHING;
}

/**
 * A command is taken to read the files that its words name, and the directories that they spell as paths. A directory
 * that holds the unit is a place to work in, not an input. A word that starts unknown names nothing. Without
 * `bases` to start from, only absolute paths count.
 */
export function readCommand(context: FileContext, command: Values, bases?: readonly string[]): void {
  const { disk } = context.tree;
  const words = new Set(strings(command).flatMap((text) => [text, ...text.split(/[\s"'`;|&<>(),=]+/)]));
  for (const word of words) {
    if (word === "" || word.includes("\n") || firstGap(word) === 0) continue;
    const spelled = word.includes("/") || word.startsWith(ROOT);
    const pattern = word.replace(/[*?]+/g, LISTED);
    if (firstGap(pattern) !== -1 && (!spelled || /\s/.test(word))) continue;
    for (const base of bases ?? (word.startsWith(ROOT) ? ["."] : [])) {
      const place = disk.locate(pattern, base);
      if (place.kind === "exact") {
        const around = isBelow(context.directory, place.path);
        if (disk.kind(place.path) !== "directory" || (spelled && !around))
          context.findings.read(disk.real(place.path), "read");
      } else if (place.kind === "matches") {
        context.findings.sought.add(place.below);
        const why = `${code(disk.real(context.file))} names a path that is only partly known`;
        for (const path of place.paths)
          if (disk.kind(path) === "file") context.findings.read(disk.real(path), "read", why);
      }
    }
  }
}
