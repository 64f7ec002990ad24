import { lchownSync, lstatSync, mkdirSync, readFileSync, rmSync, type Stats, symlinkSync } from "node:fs";
import { join, relative, resolve } from "node:path";

export interface DataDirectoryOptions {
  /** The checkout. Like `workingDirectory`, it has no link in its path. */
  tree: string;
  workingDirectory: string;
  /** `TF_DATA_DIR`, if the stack sets it. */
  chosen: string | undefined;
  /** Where the directory's `providers` leads. */
  providers: string;
  /** Whether planlock.yml names the workspace, which then wins over a committed one. */
  hasWorkspace: boolean;
  /** For an apply, whose modules and workspace are the plan's. */
  restored: boolean;
}

export type DataFault = "data-outside" | "data-linked" | "data-workspace";

/**
 * Readies the binary's data directory for its first `init`, so that it takes no backend, workspace, provider or module
 * from what was committed or bundled there. Other files stay.
 *
 * Terragrunt's supervisor runs it inside the sandbox, so this file may import no npm package.
 */
export function openDataDirectory(options: DataDirectoryOptions): DataFault | undefined {
  const { tree, workingDirectory, chosen, providers, hasWorkspace, restored } = options;
  const directory = resolve(workingDirectory, chosen || ".terraform");
  if (!directory.startsWith(`${tree}/`) || `${workingDirectory}/`.startsWith(`${directory}/`)) return "data-outside";
  const look = (file: string): Stats | undefined => lstatSync(file, { throwIfNoEntry: false });

  const { uid, gid } = lstatSync(tree);
  let reached = tree;
  for (const part of relative(tree, directory).split("/")) {
    reached = join(reached, part);
    if (look(reached)?.isDirectory() === false) return "data-linked";
    if (look(reached) !== undefined) continue;
    mkdirSync(reached);
    lchownSync(reached, uid, gid);
  }
  if (look(`${directory}/modules`)?.isDirectory() === false) return "data-linked";

  // The bare tool would plan in that workspace, so planning in the default one could make a second state.
  const selection = restored || hasWorkspace ? undefined : look(`${directory}/environment`);
  if (selection !== undefined) {
    const isReadable = selection.isFile() && selection.size < 1024;
    if (!isReadable || !/^\s*(default)?\s*$/.test(readFileSync(`${directory}/environment`, "utf8"))) {
      return "data-workspace";
    }
  }
  const records = ["terraform.tfstate", "environment", "providers", "plugins", "plugin_path"];
  for (const name of restored ? records : [...records, "modules/modules.json"]) {
    rmSync(`${directory}/${name}`, { recursive: true, force: true });
  }
  symlinkSync(providers, `${directory}/providers`);
  return undefined;
}

export const DATA_PROBLEMS = {
  "data-outside": {
    summary: "`TF_DATA_DIR` is not a directory of its own inside the checkout, so it could not be kept with the plan.",
    remedy: "Unset it, or give it a relative path such as `.terraform-prod`.",
  },
  "data-linked": {
    summary: "A link or a file stands where the binary keeps its data, in `.terraform` or `TF_DATA_DIR`.",
    remedy: "Remove it from the repository, and list `.terraform` in `.gitignore`.",
  },
  "data-workspace": {
    summary: "A `.terraform/environment` file selects a workspace that planlock.yml does not name.",
    remedy: "Set the stack's `workspace` in planlock.yml, and remove `.terraform` from the repository.",
  },
};
