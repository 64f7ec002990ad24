import { posix } from "node:path";
import type { Resolved } from "../../git/tree.ts";
import type { Values } from "../../hcl/values.ts";
import { ancestorsOf, Disk, relative } from "../../inputs/disk.ts";
import { VALUES_FILE } from "../file-names.ts";
import type { Autoinclude, Declared } from "./config.ts";
import type { Findings } from "./findings.ts";

/** A directory that `terragrunt stack generate` makes. */
export interface Mount {
  /** The directory of the tree that is copied there. Null for a remote one. */
  template: string | null;
  values: Values | null;
  autoinclude: Autoinclude | null;
  injected: readonly Declared[];
  /** What evaluating the stack files above it found. */
  findings: Findings;
}

/** The checkout as Terragrunt sees it, with its stacks generated. */
export class GeneratedDisk extends Disk {
  readonly mounts = new Map<string, Mount>();

  override real(path: string): string {
    if (this.mounts.size === 0) return path;
    const directory = [path, ...ancestorsOf(path)].find((candidate) => this.mounts.has(candidate));
    const template = directory === undefined ? null : (this.mounts.get(directory)?.template ?? null);
    if (directory === undefined || template === null) return path;
    const copied = posix.join(template, relative(directory, path));
    return super.kind(copied) === "missing" ? path : copied;
  }

  override kind(path: string): Resolved["kind"] {
    if (this.mounts.has(path)) return "directory";
    return this.writerOf(path) === undefined ? super.kind(this.real(path)) : "file";
  }

  /** The generated directory whose `values` Terragrunt writes to a path. */
  writerOf(path: string): Mount | undefined {
    const mount = path.endsWith(`/${VALUES_FILE}`) ? this.mounts.get(posix.dirname(path)) : undefined;
    return mount?.values ? mount : undefined;
  }
}
