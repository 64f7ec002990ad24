import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isGlob, splitTarget } from "../../config/repository/stack-ids.ts";
import { isSame as isSameJson } from "../../domain/collections/json.ts";
import type { Footprint } from "../../domain/stacks/footprint.ts";
import type { Edge } from "../graph/edges.ts";
import type { Graph } from "../graph/graph.ts";
import type { Node } from "../graph/links.ts";
import { firstGap } from "../hcl/values.ts";
import { isConfigFile } from "../inputs/input-set.ts";
import type { Inputs } from "../inputs/inputs.ts";
import { isSource } from "../modules/module.ts";
import type { Root } from "../roots/root.ts";
import type { StateLocation } from "../states/locations.ts";
import { nameOf, onServer } from "../states/state-address.ts";
import type { Change } from "./change.ts";
import { changedPlaces, isGitSetting, placesRead } from "./footprint-paths.ts";

/** A footprint is stored with its pull request. A change that is larger than this is likely to meet every merge. */
const MAX_ENTRIES = 5000;

/**
 * Facts for "some stack differs", "some stack was added, removed or moved", and the same for a stack whose address is
 * partly unknown.
 */
const [ANY_STACK, ANY_ADDRESS, VAGUE_ADDRESS] = ["any stack", "any address", "a vague address"];

/** What a pull request's discovery lists. A branch's move has none of it. */
interface Listed {
  stacks: readonly { id: string; path: string; state: string; removed: boolean }[];
  upstreams: Listed["stacks"];
  /** The ids that `/plan` added, and the holds. Neither need exist yet. */
  added: readonly string[];
  held: readonly { state: string; stackId: string }[];
  /** Whether its base is a branch other than the one that gives the rules. */
  offDefault: boolean;
  /** The files that its commits change. A merge that takes in or undoes part of them changes what is left. */
  history: readonly string[];
}

/** Which targets a list has is known only to each pull request, so its directory stands for them all. */
function nameFor({ root, graph }: Node): string {
  return graph.scan.listOf(root.path) === undefined ? root.id : root.path;
}

function edgesOf({ root, graph }: Node): Edge[] {
  return [...graph.edges(root), ...graph.dropped(root)];
}

function edgeTexts(node: Node | undefined): Map<string, string> {
  if (node === undefined) return new Map();
  const kept = new Set(node.graph.edges(node.root));
  return new Map(
    edgesOf(node).map((edge) => {
      const { to, by, reads, guess, circular } = edge;
      const text = JSON.stringify([to.id, to.state.id, by, reads, guess, circular, kept.has(edge)]);
      return [text, nameFor({ root: to, graph: node.graph })];
    }),
  );
}

/** By stack id, the outputs that planlock.yml hands on. A stack's links list them, whoever the readers are. */
function outputsNamed(graph: Graph): Map<string, Set<string>> {
  const named = new Map<string, Set<string>>();
  for (const { to, by, reads } of graph.scan.roots.flatMap((root) => graph.edges(root))) {
    if (by !== "inputs" && by !== "targets_from") continue;
    named.set(to.id, (named.get(to.id) ?? new Set<string>()).add(`${by} ${reads?.outputs?.join()}`));
  }
  return named;
}

async function described({ root, graph }: Node): Promise<unknown[]> {
  const { digest, problems } = await graph.scan.inputs(root);
  return [digest, problems, root.state, root.settings, root.tooling, root.blocked, root.located];
}

/** Undefined where part of it is unknown. */
function locationFact(place: StateLocation): string | undefined {
  const parts = onServer(place, "");
  return parts.every((part) => firstGap(part) === -1) ? `place ${JSON.stringify(parts)}` : undefined;
}

/** The facts that identify a stack. Two changes that claim the same one conflict. */
function identitiesOf({ id, path, kind, state }: Root): string[] {
  // Stored footprints have this one name for every list.
  const name = kind === "targets" ? [["targets"]] : nameOf(state);
  return [`path ${id}`, `path ${path}`, `state ${state.shared ?? state.id}`, `name ${JSON.stringify(name)}`];
}

function stackFileOf({ unit }: Root): string[] {
  return unit?.generatedBy ? [`path ${posix.dirname(unit.generatedBy)}`] : [];
}

function addressesOf(root: Root): string[] {
  const places = root.state.places.map((place) => locationFact(place) ?? VAGUE_ADDRESS);
  return [ANY_ADDRESS, ...identitiesOf(root), ...stackFileOf(root), ...places];
}

function namedFact(name: string): string {
  return isGlob(name) || firstGap(name) !== -1 ? ANY_ADDRESS : `path ${splitTarget(name)?.path ?? name}`;
}

/** The addresses at which a stack looks for others, whether or not one is there. */
async function soughtBy(node: Node): Promise<string[]> {
  const { root, graph } = node;
  const { content, wiring } = root;
  if (content.kind === "targets") return [ANY_ADDRESS];
  const places = (await graph.scan.inputs(root)).remoteStates.flatMap((state) => state.places);
  const units = content.kind === "terragrunt" ? content.unit.edges : [];
  return [
    ...places.flatMap((place) => [locationFact(place) ?? ANY_ADDRESS, VAGUE_ADDRESS]),
    ...[...wiring.dependsOn, ...wiring.inputs.map(({ from }) => from)].map(namedFact),
    ...units.map(({ path, certain }) => (certain ? `path ${path}` : ANY_ADDRESS)),
    ...edgesOf(node).flatMap(({ to }) => stackFileOf(to)),
  ];
}

function moduleDirectories(inputs: Inputs | undefined): Set<string> {
  return new Set([...(inputs?.files ?? [])].flatMap(([path, role]) => (role === "module" ? posix.dirname(path) : [])));
}

/** Collects the facts of one footprint. */
class Facts {
  readonly alters = new Set<string>();
  readonly assumes = new Set<string>();
  /** The stacks that differ between the two trees, as each tree has them. */
  readonly differing: Node[] = [];

  alter(...facts: readonly string[]): void {
    for (const fact of facts) this.alters.add(fact);
  }

  assume(...facts: readonly string[]): void {
    for (const fact of facts) this.assumes.add(fact);
  }

  /** For what two changes must not both do. */
  claim(...facts: readonly string[]): void {
    this.alter(...facts);
    this.assume(...facts);
  }

  async compare(was: Node | undefined, now: Node | undefined, outputsDiffer: boolean): Promise<void> {
    const nodes = [was, now].filter((node) => node !== undefined);
    const [edgesBefore, edgesNow] = [edgeTexts(was), edgeTexts(now)];
    const relinked = [...edgesBefore, ...edgesNow].filter(([text]) => edgesBefore.has(text) !== edgesNow.has(text));
    const isSame = was && now && isSameJson(await described(was), await described(now));
    if (isSame && relinked.length === 0 && !outputsDiffer) return;

    for (const node of nodes) {
      // By state too, as another base branch may have the stack under another name.
      this.alter(ANY_STACK, `stack ${nameFor(node)}`, `stack in ${node.root.state.id}`);
      if (relinked.length > 0) this.alter(`edges of ${nameFor(node)}`);
    }
    for (const [, upstream] of relinked) this.alter(`readers of ${upstream}`);
    // If the stack looks up and finds the same stacks as before, the other change's own footprint covers its new edges.
    const isAsBefore = was && now && relinked.length === 0 && isDeepStrictEqual(await lookups(was), await lookups(now));
    if (now && !isAsBefore) this.assume(...(await soughtBy(now)));
    if (isSame) return;

    this.differing.push(...nodes);
    if (!isDeepStrictEqual([was?.root.state, was?.root.located], [now?.root.state, now?.root.located])) {
      for (const { root } of nodes) {
        this.alter(...addressesOf(root));
        this.assume(...identitiesOf(root));
      }
    }

    // A module whose last two users each give it up may become a stack.
    const [before, after] = await Promise.all([was, now].map(async (node) => node?.graph.scan.inputs(node.root)));
    const kept = moduleDirectories(after);
    for (const directory of moduleDirectories(before)) if (!kept.has(directory)) this.claim(`users of ${directory}`);
  }

  /** Adds what a pull request's discovery assumes. Returns the stacks whose inputs that discovery depends on. */
  rely({ stacks, upstreams, added, held, offDefault }: Listed, graph: Graph): Node[] {
    const { scan } = graph;
    const nodesOf = (listed: Listed["stacks"]): Node[] =>
      listed.flatMap(({ id }) => scan.at(id) ?? []).map((root) => ({ root, graph }));
    const used = [...nodesOf(stacks), ...nodesOf(upstreams)];
    for (const node of [...used, ...this.differing])
      this.assume(`stack ${nameFor(node)}`, `stack in ${node.root.state.id}`);
    for (const node of [...nodesOf(stacks), ...this.differing]) this.assume(`readers of ${nameFor(node)}`);

    // Order and cycles pass through stacks that are not affected themselves.
    const above = new Set([...used, ...this.differing].flatMap((node) => (node.graph === graph ? node.root : [])));
    for (const root of above) {
      this.assume(`edges of ${nameFor({ root, graph })}`);
      for (const { to } of edgesOf({ root, graph })) above.add(to);
    }
    this.assume(...[...added, ...held.map(({ stackId }) => stackId)].map(namedFact));
    this.assume(...held.map(({ state }) => `state ${state}`));
    // A removed stack is compared with all that are like it.
    if (stacks.some(({ removed }) => removed)) this.assume(ANY_STACK);
    // The default branch says which stacks are new, and which have only moved.
    if (offDefault) this.assume(ANY_ADDRESS);
    return used;
  }
}

/** All that decides which other stacks one is linked to. */
async function lookups({ root, graph }: Node): Promise<unknown[]> {
  const { content, wiring, state } = root;
  const units = content.kind === "terragrunt" && content.unit.edges.map((edge) => ({ ...edge, line: 0 }));
  return [wiring, units, (await graph.scan.inputs(root)).remoteStates, content.kind === "targets" && state];
}

/** For a change that does not merge. Git also finds conflicts between a file and the renaming of its directory. */
export function footprintOfConflict(history: readonly string[]): Footprint | undefined {
  const changed = [...new Set(history.map((path) => (path.includes("/") ? posix.dirname(path) : path)))];
  return changed.length > MAX_ENTRIES
    ? undefined
    : { changed, reads: [], owns: [], nested: [], alters: [], assumes: [] };
}

/**
 * What a change alters and what it assumes, so that the server can tell whether a merge affects it. Undefined when it
 * may affect anything, or be affected by anything.
 */
export async function footprintOf(
  change: Change,
  graphs: { base: Graph; merged: Graph },
  listed?: Listed,
): Promise<Footprint | undefined> {
  const { base, merged, paths } = change;
  const changed = new Set([...changedPlaces(change), ...(listed?.history ?? [])]);
  if (graphs.base.scan !== base || [...changed].some((path) => isConfigFile(path) || isGitSetting(path)))
    return undefined;

  const facts = new Facts();
  const [outputsBefore, outputsNow] = [outputsNamed(graphs.base), outputsNamed(graphs.merged)];
  for (const id of new Set([...base.roots, ...merged.roots].map((root) => root.id))) {
    const [was, now] = [base.at(id), merged.at(id)];
    // A new unit may have only the engine that all the units around it have.
    if (listed !== undefined && was === undefined && now?.settings.engineBlockJudged) return undefined;
    await facts.compare(
      was && { root: was, graph: graphs.base },
      now && { root: now, graph: graphs.merged },
      !isDeepStrictEqual(outputsBefore.get(id), outputsNow.get(id)),
    );
  }
  // Two changes that each leave a directory as it was may together make a stack of it, or break it.
  facts.claim(...paths.filter(isSource).map((path) => `code in ${posix.dirname(path)}`));
  const nodes = [...facts.differing, ...(listed === undefined ? [] : facts.rely(listed, graphs.merged))];
  const inputs = await Promise.all(nodes.map(({ root, graph }) => graph.scan.inputs(root)));
  if (inputs.some(({ everything }) => everything !== null)) return undefined;

  const footprint = {
    changed: [...changed],
    ...placesRead([...new Set(inputs)]),
    alters: [...facts.alters],
    assumes: [...facts.assumes],
  };
  return Object.values(footprint).flat().length > MAX_ENTRIES ? undefined : footprint;
}
