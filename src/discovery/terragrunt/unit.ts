import type { EngineChoice } from "../../domain/stacks/engine.ts";
import type { FilesRead } from "../inputs/input-set.ts";

export interface Unit {
  /** From the repository root. The tree does not have a generated unit's directory. */
  path: string;
  /** The committed `terragrunt.stack.hcl` whose expansion makes it, also through nested stacks. */
  generatedBy: string | null;
}

export interface Units {
  /** Sorted by path. A stack file whose units cannot be listed stands here as one unit, which has a problem. */
  units: Unit[];
  /** The directories that are local sources or templates of units. Like called modules, they are no roots. */
  used: ReadonlySet<string>;
}

export interface UnitEdge {
  /** The upstream's directory, which may hold no unit. An edge to a stack's directory is one to each of its units. */
  path: string;
  kind: "order" | "outputs";
  /** The outputs that are referenced, and null for all of them. Empty for `order`. */
  outputs: string[] | null;
  /** False for one of several paths that it may be. Such an edge always leads to a unit. */
  certain: boolean;
  file: string;
  line?: number;
}

/** What `locate` takes. A value that is not wholly known is UNKNOWN, so that rewording it does not move the state. */
export interface UnitBackend {
  /** UNKNOWN when the backend is in code that the repository does not have. */
  type: string;
  /** By dotted name, such as `endpoints.s3`. */
  attributes: ReadonlyMap<string, string>;
  workspace: string;
}

/** `fault` says why it cannot be honoured, as a clause. */
export type EngineBlock = { file: string; line: number | undefined } & ({ choice: EngineChoice } | { fault: string });

export interface UnitDescription extends FilesRead {
  incidental: ReadonlySet<string>;
  edges: UnitEdge[];
  /** The units whose `exclude_dependencies` may make `run --all` skip this one. A run asks Terragrunt whether they do. */
  excludedBy: Unit[];
  /** Whether it has a terragrunt.autoinclude.hcl, generated or committed. Terragrunt 1.0 ignores one. */
  autoincluded: boolean;
  /** The `terraform_remote_state` data sources in its modules. */
  remoteStates: { backend: UnitBackend; outputs: string[] | null }[];
  /** What it deploys: each `source` that it may have, without a version, and the blocks of those in the repository. */
  deploys: string[];
  /** Null when it has none. */
  backend: UnitBackend | null;
  /** What chooses its workspace, when a run that reads its outputs may not follow that choice. */
  hiddenWorkspace: "hook" | "TF_WORKSPACE" | null;
  /** False when broken or missing files may hide where the state really is. */
  certain: boolean;
  /** Its `terraform_binary`, when that can be known. */
  binary: string | null;
  engine: EngineBlock | null;
}
