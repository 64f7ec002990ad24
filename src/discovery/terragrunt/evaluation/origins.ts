import { code } from "../../../domain/text/text.ts";
import { at, exactly, strings, truth, type Values } from "../../hcl/values.ts";
import { find, type FileContext } from "./context.ts";
import { MAX_CANDIDATES } from "./file-functions.ts";

/** Where a `source` may lead. */
export interface Origins {
  /** Directories of the tree. */
  local: string[];
  /** Whether it may also be code that the repository does not have. */
  remote: boolean;
  /** Why the directories count, when they are guesses. */
  why: string | null;
}

const REMOTE = /^(\w+::|[a-z][\w+.-]*:\/\/|[\w.-]+@[\w.-]+:|[\w-]+(\.[\w-]+)+[/:])|[?&](ref|version)=/;

/** `block` has the `source`. Git reads a local repository at the `ref`, so such a source is as pinned as a remote one. */
export function originsOf(context: FileContext, block: Values): Origins {
  const { disk } = context.tree;
  const source = at(block, "source").filter((text) => text !== null);
  // Terragrunt resolves such a source where its template lies, before it copies the template.
  const inTemplate = truth(at(block, "update_source_with_cas")) === true;
  const base = (inTemplate ? disk.mounts.get(context.directory)?.template : null) ?? context.directory;
  const isDirectory = (path: string): boolean => disk.kind(path) === "directory";
  const texts = strings(source).map((text) => text.replace(/^(git|file)::(file:\/\/)?(?=[.\uE002])|^file:\/\//, ""));
  const paths = texts.filter((text) => {
    if (!REMOTE.test(text)) return true;
    // A directory beside the unit may be named like a host.
    const place = /[?:]/.test(text) ? undefined : disk.locate(text, base);
    return place?.kind === "exact" && isDirectory(place.path);
  });
  const found = find(context, paths, base, "takes its `source` from", isDirectory);
  const local = found.paths.map((path) => disk.real(path));
  const place = disk.locate(exactly(source) === undefined ? "/" : (paths[0] ?? "/"), base);
  if (place.kind === "exact" && disk.kind(place.path) === "missing") {
    context.findings.failed = true;
    context.findings.missing.add({
      summary: `${code(place.path)}, which is the ${code("source")} of ${code(context.directory)}, is not in the repository.`,
      remedy: "Commit it, or correct the path.",
      file: disk.real(context.file),
    });
  }
  if (local.length <= MAX_CANDIDATES)
    return { local, remote: found.open || local.length < texts.length, why: found.why };
  context.findings.everything ??= found.why ?? "its configuration is too large to follow";
  return { local: [], remote: true, why: null };
}
