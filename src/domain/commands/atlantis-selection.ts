import type { Blocker } from "../blockers/blocker.ts";
import { refuse, type Progress, type RequestOf, type Selector } from "./command.ts";
import type { Discovery, Project } from "../stacks/discovery.ts";
import { directoryOf, select, unknownStack } from "./selection.ts";
import { typed } from "./syntax.ts";
import { code, shorten, some } from "../text/text.ts";

type Resolved = { ids: string[] } | { blockers: Blocker[] };

/** Every stack that can be named, removed ones included. */
function projectsOf(found: Discovery, listed: readonly Project[]): Project[] {
  const plain = found.known.map((id) => ({ id, path: directoryOf(id), workspace: "default", name: null }));
  const affected = found.stacks.map(({ id, path, settings }) => ({
    id,
    path,
    workspace: settings.workspace ?? "default",
    name: null,
  }));
  return [...new Map<string, Project>([...plain, ...affected, ...listed].map((each) => [each.id, each])).values()];
}

function ambiguous(kind: string, all: readonly Project[]): Resolved {
  const ids = all.map(({ id }) => id);
  const remedy = `Name one, as in ${typed(kind, ids[0] ?? "STACK")}.`;
  return { blockers: [{ code: "ambiguous-stack", summary: `That could mean any of ${some(ids)}.`, remedy }] };
}

function byName(kind: string, name: string, all: readonly Project[]): Resolved {
  const named = all.filter((each) => each.name === name);
  if (named.length > 1) return ambiguous(kind, named);
  if (named.length === 1) return { ids: named.map(({ id }) => id) };
  const names = all.flatMap((each) => each.name ?? []);
  const blocker = unknownStack(name, names, "project");
  const remedy = "Give the stack a `project` in planlock.yml, or name it with `-d` and `-w`.";
  return { blockers: [names.length === 0 ? { ...blocker, remedy } : blocker] };
}

/** As in Atlantis, `-d` alone means the default workspace, and `-w` alone the repository's root. */
function byPlace(kind: string, { dir = ".", workspace = "default" }: Selector, all: readonly Project[]): Resolved {
  const { chosen, blockers } = select([dir], [...new Set(all.map(({ path }) => path))], "directory of a stack");
  if (blockers.length > 0) return { blockers };
  const there = all.filter(({ path }) => chosen.has(path));
  const meant = there.filter((each) => each.workspace === workspace);
  if (meant.length === 0) {
    const summary = `${code(shorten(dir, 200))} has no stack in the workspace ${code(shorten(workspace, 100))}.`;
    const remedy = `Give \`-w\` one of ${some([...new Set(there.map((each) => each.workspace))])}.`;
    return { blockers: [{ code: "unknown-stack", summary, remedy }] };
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
  if (found.projects === undefined) {
    const summary = "The stacks were found by a release that did not list their workspaces and projects.";
    return refuse({ code: "unknown-stack", summary, remedy: "Comment `/plan`, and then this again." });
  }
  const all = projectsOf(found, found.projects);
  const meant = selector.project === undefined ? byPlace(kind, selector, all) : byName(kind, selector.project, all);
  return "ids" in meant ? act({ ...request, stacks: meant.ids }) : refuse(...meant.blockers);
}
