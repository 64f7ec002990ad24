import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { EngineChoice } from "../../domain/stacks/engine.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import type { Tree } from "../git/tree.ts";
import type { Root } from "../roots/root.ts";
import type { RootIndex } from "../roots/root-index.ts";
import type { EngineBlock } from "../terragrunt/unit.ts";

/*
 * Chooses a stack's engine. A pull request cannot change it: not in planlock.yml, not in terragrunt.hcl, and not by
 * moving the stack.
 */

const OVERRULE = "`engine` in the default branch's planlock.yml, which may be `null`, takes the block's place.";

function blockOf({ content }: Root): EngineBlock | null {
  return content.kind === "terragrunt" ? content.unit.engine : null;
}

function choiceIn(block: EngineBlock | null): EngineChoice | undefined {
  return block !== null && "choice" in block ? block.choice : undefined;
}

function about({ file, line }: EngineBlock, summary: string, remedy: string): Problem {
  return { summary, remedy, file, line };
}

function unreadable(block: EngineBlock | null, where: string): Problem[] {
  if (block === null || "choice" in block) return [];
  return [about(block, `The \`engine\` block${where} is refused: ${block.fault}.`, `Correct it. ${OVERRULE}`)];
}

/** The engines of the default branch's units in the nearest directory above that has any. */
function enginesAround(path: string, defaultRoots: RootIndex): (EngineChoice | undefined)[] {
  const engines = defaultRoots.unitsBelow(path).map((root) => choiceIn(blockOf(root)));
  return engines.length > 0 || path === "." ? engines : enginesAround(posix.dirname(path), defaultRoots);
}

interface Verdict {
  engine: EngineChoice | undefined;
  problems?: Problem[];
  notes?: Problem[];
}

/** `defaultRoots` is null for the default branch itself. */
function verdictFor(root: Root, defaultRoots: RootIndex | null): Verdict {
  const before = (root.state.durable ? defaultRoots?.match(root) : undefined) ?? defaultRoots?.at(root.id);
  const [block, own] = [blockOf(root), choiceIn(blockOf(root))];
  const ruled = before ?? root;
  if (ruled.keys.engine !== undefined) {
    const { engine } = ruled.settings;
    if (block === null || (own !== undefined && isDeepStrictEqual(own, engine))) return { engine };
    const summary =
      "This `engine` block is refused, since the default branch's planlock.yml sets `engine` for the unit.";
    return { engine, notes: [about(block, summary, "Make the two agree, or remove one.")] };
  }

  const problems = unreadable(block, "");
  if (before !== undefined) {
    const was = blockOf(before);
    const { engine } = before.settings;
    if (problems.length > 0) return { engine, problems };
    const changed = isDeepStrictEqual(own, engine) ? null : (block ?? was);
    const summary = "The change to this `engine` block takes effect after the merge.";
    const notes = changed === null ? [] : [about(changed, summary, "A pull request cannot choose its engine.")];
    return { engine, notes, problems: unreadable(was, " on the default branch") };
  }
  if (block === null || own === undefined || defaultRoots === null) return { engine: own, problems };
  const around = enginesAround(root.path, defaultRoots);
  if (around.length > 0 && around.every((other) => isDeepStrictEqual(other, own))) return { engine: own };
  const summary = `The \`engine\` block of the new unit ${code(root.id)} is refused: a pull request cannot choose an engine, and the units around it do not all have this one.`;
  return { engine: undefined, problems: [about(block, summary, OVERRULE)] };
}

/** The path of an engine that is committed to the repository. */
export function committedFile(engine: EngineChoice | undefined): string | undefined {
  return engine?.source.startsWith("./") ? engine.source.slice(2) : undefined;
}

/** `tree` is the root's own. */
export function withEngine(root: Root, defaultRoots: RootIndex | null, tree: Tree): Root {
  const { engine, problems = [], notes = [] } = verdictFor(root, defaultRoots);
  const { engine: _proposed, ...settings } = root.settings;
  const { tooling } = root;
  const file = committedFile(engine);
  return {
    ...root,
    engineBlob: file && (defaultRoots?.tree ?? tree).entries.get(file)?.hash,
    settings: { ...settings, ...(engine && { engine }), ...(blockOf(root) && { engineBlockJudged: true }) },
    tooling: { ...tooling, problems: [...tooling.problems, ...problems], notes: [...tooling.notes, ...notes] },
  };
}
