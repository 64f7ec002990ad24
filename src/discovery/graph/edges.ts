import type { Origin } from "../../config/repository/config.ts";
import { splitTarget } from "../../config/repository/stack-ids.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code, didYouMean } from "../../domain/text/text.ts";
import { LISTED, UNKNOWN } from "../hcl/values.ts";
import type { Fault } from "../roots/fault.ts";
import type { Root } from "../roots/root.ts";
import type { TreeScan } from "../roots/tree-scan.ts";
import { LocationIndex } from "../states/locations.ts";
import { onServer } from "../states/state-address.ts";
import { Names } from "./names.ts";

/** From a stack to one upstream of it. */
export interface Edge {
  to: Root;
  by: "depends_on" | "inputs" | "targets_from" | "terraform_remote_state" | "Terragrunt";
  /** Null for an edge that only orders. `outputs` is null for all of them. */
  reads: { outputs: string[] | null } | null;
  /** The edge may not be real, so the graph drops it if it would make a cycle. */
  guess: boolean;
  /**
   * The upstream also depends on the reader. The edge then orders nothing, but a changed output still voids the plan.
   */
  circular?: true;
  where: () => Pick<Problem, "file" | "line">;
}

/** Finds the edges of one tree's stacks, and the names that lead nowhere. */
export class EdgeFinder {
  readonly names: Names;
  readonly faults: Fault[] = [];
  readonly #scan: TreeScan;
  readonly #gone: readonly Root[];
  readonly #locations = new LocationIndex<Root>();

  /** `gone` are stacks that the tree no longer has, and whose states can still be read. */
  constructor(scan: TreeScan, gone: readonly Root[]) {
    this.names = new Names(scan);
    this.#scan = scan;
    this.#gone = gone;
    for (const root of [...scan.roots, ...gone]) {
      if (root.kind === "targets" && !(scan.pending.has(root.path) && scan.at(root.id) === root)) continue;
      for (const place of root.state.places) this.#locations.add(root, place);
    }
  }

  async edgesOf(root: Root): Promise<Edge[]> {
    const { content, wiring } = root;
    const edges: Edge[] = [];
    if (wiring.targetsFrom !== null) {
      const { from, output } = wiring.targetsFrom;
      edges.push(...this.#named(root, root, ["targets_from"], from, output));
    }
    if (content.kind !== "targets")
      return edges.concat(this.#wired(root, root), this.#ofUnit(root, root), await this.#remote(root));

    // An edge is sure only if every target would have it, whatever its name.
    const bySample = content.samples.map((sample) => [...this.#wired(root, sample), ...this.#ofUnit(root, sample)]);
    const sure = bySample.map((own) => new Set(own.flatMap(({ to, guess }) => (guess || to === root ? [] : [to]))));
    const possible = bySample.flat().map((edge) => ({ ...edge, guess: !sure.every((all) => all.has(edge.to)) }));
    return edges.concat(possible, await this.#remote(root));
  }

  #wired(root: Root, sample: Root): Edge[] {
    const { dependsOn, inputs } = sample.wiring;
    return [
      ...dependsOn.flatMap((name, index) => this.#named(root, sample, ["depends_on", index], name, null)),
      ...inputs.flatMap(({ variable, from, output }) => this.#named(root, sample, ["inputs", variable], from, output)),
    ];
  }

  #named(root: Root, sample: Root, steps: [Edge["by"], ...PropertyKey[]], name: string, output: string | null): Edge[] {
    const [by] = steps;
    const origin = (): Origin => this.#scan.own.originOf(sample.path, sample.target?.name ?? null, steps);
    const where = (): Pick<Problem, "file" | "line"> => {
      const { file, line } = origin();
      return { file, line };
    };
    const found = output === null ? this.names.matching(name) : this.names.exact(name);
    if (found.length === 0 && !name.includes(LISTED)) this.#unknown(root, name, `in ${code(by)}`, true, where);
    // An entry that matches many stacks may name one of them in `depends_on`. That one does not depend on itself.
    const isSelf = (to: Root): boolean => to === root || (to.path === root.path && splitTarget(name) === null);
    const others = output === null && found.some(isSelf) && origin().entry !== name;
    return (others ? found.filter((to) => !isSelf(to)) : found).map((to) => ({
      to,
      by,
      reads: output === null ? null : { outputs: [output] },
      guess: name.includes(LISTED),
      where,
    }));
  }

  #ofUnit(root: Root, { content }: Root): Edge[] {
    if (content.kind !== "terragrunt") return [];
    return content.unit.edges.flatMap(({ path, kind, outputs, certain, file, line }): Edge[] => {
      const where = (): Pick<Problem, "file" | "line"> => ({ file, line });
      const found = this.names.within(path).filter(({ unit }) => unit !== null);
      // An ignored unit is applied by other means, and Terragrunt reads it all the same.
      const { codebase, effectiveConfig } = this.#scan;
      const ignored =
        codebase.layout.isDirectory(path) &&
        (codebase.ignored(`${path}/terragrunt.hcl`) || !effectiveConfig.admits(path));
      if (found.length === 0 && !ignored) this.#unknown(root, path, "as a dependency", false, where);
      const reads = kind === "order" ? null : { outputs };
      return found.map((to) => ({ to, by: "Terragrunt", reads, guess: !certain, where }));
    });
  }

  async #remote(root: Root): Promise<Edge[]> {
    const { remoteStates } = await this.#scan.inputs(root);
    return remoteStates.flatMap(({ places, outputs }) =>
      places.flatMap((place) => {
        const named = this.#locations.find(place);
        // The reader may have another name for the server than the stack has.
        const { items, certain } = named.items.length > 0 ? named : this.#locations.find(onServer(place, UNKNOWN));
        const guess = !certain || places.length > 1 || root.kind === "targets";
        // A stack may read its own last outputs.
        return items
          .filter((to) => to !== root)
          .map((to): Edge => ({ to, by: "terraform_remote_state", reads: { outputs }, guess, where: () => ({}) }));
      }),
    );
  }

  #unknown(root: Root, name: string, how: string, inConfig: boolean, where: Edge["where"]): void {
    const problem = (): Problem => {
      const removed = this.#gone.some(({ id, path }) => id === name || path === name);
      const what = inConfig ? "no stack" : "no Terragrunt unit";
      const ids = [...new Set(this.#scan.roots.flatMap(({ id, path }) => [path, id]))].filter(
        (id) => ![name, root.id, root.path].includes(id),
      );
      const orIgnore = inConfig ? "" : ` If ${code(root.path)} is never run by itself, list it under \`ignore\`.`;
      return {
        summary: `${code(root.id)} names ${code(name)} ${how}, and ${removed ? "this change removes it" : `there is ${what} of that name`}.`,
        remedy: removed
          ? "Remove the reference too, or keep the stack."
          : `${didYouMean(name, ids)} \`planlock stacks\` lists the stacks of this repository.${orIgnore}`.trim(),
        ...where(),
      };
    };
    this.faults.push({ key: `unknown ${root.id} ${name}`, roots: [root], inConfig, breaksOrder: false, problem });
  }
}
