import type { Blocker } from "../blockers/blocker.ts";
import type { Discovery, Project } from "../stacks/discovery.ts";
import { refuse, type Progress, type RequestOf, type Selector } from "./command.ts";
import { directoryOf, select, unknownStack } from "./selection.ts";

type Resolved = { ids: string[] } | { blockers: Blocker[] };

/** Every stack that can be named, removed ones included. */
function projectsOf(found: Discovery): Project[] {
  const plain = found.known.map((id) => ({ id, path: directoryOf(id), workspace: "default", name: null }));
  const affected = found.stacks.map(({ id, path, settings }) => ({
    id,
    path,
    workspace: settings.workspace ?? "default",
    name: null,
  }));
  const all = [...plain, ...affected, ...(found.projects ?? [])];
  return [...new Map<string, Project>(all.map((each) => [each.id, each])).values()];
}

function ambiguous(command: string, all: readonly Project[]): Resolved {
  return { blockers: [{ code: "ambiguous-stack", command, ids: all.map(({ id }) => id) }] };
}

function byName(kind: string, name: string, all: readonly Project[]): Resolved {
  const named = all.filter((each) => each.name === name);
  if (named.length > 1) return ambiguous(kind, named);
  if (named.length === 1) return { ids: named.map(({ id }) => id) };
  const names = all.flatMap((each) => each.name ?? []);
  return { blockers: [unknownStack(name, names, "project")] };
}

/** As in Atlantis, `-d` alone means the default workspace, and `-w` alone the repository's root. */
function byPlace(kind: string, { dir = ".", workspace = "default" }: Selector, all: readonly Project[]): Resolved {
  const { chosen, blockers } = select([dir], [...new Set(all.map(({ path }) => path))], "directory");
  if (blockers.length > 0) return { blockers };
  const there = all.filter(({ path }) => chosen.has(path));
  const meant = there.filter((each) => each.workspace === workspace);
  if (meant.length === 0) {
    const choices = [...new Set(there.map((each) => each.workspace))];
    return { blockers: [{ code: "unknown-stack", why: "no-workspace", dir, workspace, choices }] };
  }
  const single = new Set(meant.map(({ path }) => path)).size === meant.length;
  return single ? { ids: meant.map(({ id }) => id) } : ambiguous(kind, meant);
}

/** Acts on the request with the stacks that its `-d`, `-w` or `-p` means, of which there is at least one. */
export function withSelector<Asked extends RequestOf<"plan" | "apply">>(
  request: Asked,
  found: Discovery,
  act: (request: Asked) => Progress,
): Progress {
  const { kind, selector } = request;
  if (selector === undefined) return act(request);
  const all = projectsOf(found);
  const meant = selector.project === undefined ? byPlace(kind, selector, all) : byName(kind, selector.project, all);
  return "ids" in meant ? act({ ...request, stacks: meant.ids }) : refuse(...meant.blockers);
}
