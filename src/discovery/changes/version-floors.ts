import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { lt, valid } from "semver";
import { isStandard, otherThan } from "../../config/repository/binaries.ts";
import { isMarkdown } from "../../domain/stacks/footprint.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import type { VersionFloor } from "../../domain/stacks/version-floor.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";
import { changedPaths } from "../git/tree.ts";
import { isConfigFile } from "../inputs/input-set.ts";
import { memoize } from "../memoize.ts";
import { dialectOf, isSource } from "../modules/module.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { usableConstraints } from "../settings/tooling.ts";
import { directoryPinnedBy } from "../settings/version-files.ts";
import type { RelatedStacks } from "./successors.ts";

type Asked = Pick<VersionFloor, "tofu" | "terraform" | "terragrunt" | "required">;

/** A `binary` that is a path may be either tool. */
function pinsOf({ binary, binaryVersion, otherBinaryVersion, terragruntVersion }: Settings): Asked {
  const pins: Asked = terragruntVersion === undefined ? {} : { terragrunt: terragruntVersion };
  const own = isStandard(binary) ? binary : "tofu";
  const other = isStandard(binary) ? otherBinaryVersion : binaryVersion;
  if (binaryVersion !== undefined) pins[own] = binaryVersion;
  if (other !== undefined) pins[otherThan(own)] = other;
  return pins;
}

/** A called module's `required_version` chooses a release as the root module's does, once `init` has found it. */
async function askedBy(root: Root, scan: TreeScan): Promise<Asked> {
  const { files } = await scan.inputs(root);
  const sources = [...files].filter(([path, role]) => (role === "own" || role === "module") && isSource(path));
  const constraints = [...(root.settings.requiredVersions ?? [])];
  for (const directory of new Set(sources.map(([path]) => posix.dirname(path)))) {
    constraints.push(...(await scan.codebase.module(directory, dialectOf(root.settings.binary))).requiredVersions);
  }
  const required = usableConstraints(constraints);
  return { ...pinsOf(root.settings), ...(required.length > 0 && { required }) };
}

/** The settings that can decide which modules `init` downloads. */
function moduleSettings({ settings: { vars, varFiles, envValues, source, workspace }, id }: Root): unknown[] {
  return [id, vars, varFiles, envValues, source, workspace];
}

/** Compares a change's stacks with what they are on the default branch, so that the worker can refuse an older release. */
export class VersionFloors {
  readonly #defaultScan: TreeScan;
  readonly #relatives: RelatedStacks["relatives"];
  readonly #changed = memoize((scan: TreeScan) => {
    const paths = changedPaths(this.#defaultScan.tree, scan.tree);
    const others = paths.filter((path) => directoryPinnedBy(path) === undefined);
    return {
      versionFiles: others.length < paths.length,
      code: others.some((path) => !isConfigFile(path) && !isMarkdown(path)),
    };
  });

  constructor(defaultScan: TreeScan, relatives: RelatedStacks["relatives"]) {
    this.#defaultScan = defaultScan;
    this.#relatives = relatives;
  }

  /** Nothing for a stack that is just as the default branch has it. */
  async of(root: Root, scan: TreeScan): Promise<Pick<Settings, "versionFloors">> {
    const formers = this.#formers(root);
    const { binary } = root.settings;
    const { digest } = await scan.inputs(root);
    const changed = this.#changed(scan);
    // A wrapper in the binary's place may read version files that are none of the stack's inputs.
    const mayMoveWrapper = changed.versionFiles && !isStandard(binary);
    const versionFloors: VersionFloor[] = [];
    for (const former of formers) {
      if ((await this.#defaultScan.inputs(former)).digest === digest && !mayMoveWrapper) return {};
      const [before, now] = [await askedBy(former, this.#defaultScan), await askedBy(root, scan)];
      const isRepinned = mayMoveWrapper || former.settings.binary !== binary || !isDeepStrictEqual(before, now);
      const isSameCode = isRepinned && !changed.code && isDeepStrictEqual(moduleSettings(former), moduleSettings(root));
      versionFloors.push({ ...before, ...(isRepinned && { repinned: true }), ...(isSameCode && { sameCode: true }) });
    }
    if (!formers.some(({ settings }) => settings.binary === binary))
      versionFloors.push({ isNew: true, repinned: true });
    return { versionFloors };
  }

  /** A stack keeps its engine while its state's address stays. With a new address it gets that of its new place. */
  olderEngine(root: Root): Problem[] {
    const { source, version } = root.settings.engine ?? {};
    if (source === undefined || !version) return [];
    return this.#formers(root).flatMap(({ id, settings: { engine } }) => {
      if (engine?.source.toLowerCase() !== source.toLowerCase()) return [];
      const was = engine.version;
      if (was !== null && !(valid(version) !== null && valid(was) !== null && lt(version, was))) return [];
      return {
        summary: `${code(root.id)} may take over the state of ${code(id)}, whose engine is ${was === null ? "the latest release" : code(was)}, and would get ${code(version)}. A pull request cannot pick an older one.`,
        remedy: "Give both places the same `engine` on the default branch first.",
      };
    });
  }

  /** The default branch's stack with this state. Failing that, each one whose state it may turn out to have. */
  #formers(root: Root): Root[] {
    const scan = this.#defaultScan;
    const same = scan.match(root);
    if (same !== undefined) return [same];
    const { id: state } = root.state;
    const related = [...this.#relatives].flatMap(([other, { successors = [], respellings = [], lookalikes = [] }]) => {
      if (other === root) return lookalikes.flatMap((each) => scan.sharing(each));
      return successors.includes(state) || respellings.includes(state) ? (scan.match(other) ?? []) : [];
    });
    const named = scan.at(root.id) ?? scan.listOf(root.path);
    // A root with no backend has never been applied.
    return [...new Set([...(named?.located ? [named] : []), ...related])];
  }
}
