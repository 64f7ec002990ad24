import { join, relative } from "node:path";
import { type Baseline, isBelow } from "../../bundle/baseline.ts";
import { readInside } from "../../run-directory/untrusted.ts";
import type { Session } from "../commands/session.ts";
import type { Generated } from "../terragrunt/generated-files.ts";

const MAX_LIST_BYTES = 16 * 2 ** 20;

/** Terragrunt's copy of a unit and its source, in which the binary runs. */
export interface Copy {
  root: string;
  /** The unit and then its source, with where each was copied to. The first that has a file gives it. */
  layers: { from: string; to: string }[];
  /** The variable files as the plan read them, which are written again for the apply. */
  variableFiles: Readonly<Record<string, string>>;
  /** Whether the unit may have Terragrunt leave files out. */
  mayOmit: boolean;
  /** Undefined unless one of the unit's blocks can have generated that file. */
  generates: (path: string, content: Buffer) => Generated | undefined;
}

/** Where a plan's code came from, as only its driver knows. Paths are absolute, with no link in the checkout's. */
export interface CodeLayout {
  /** Where the binary ran. */
  directory: string;
  dataDirectory: string;
  /** When `init` ended. */
  initialisedAt: number;
  /** The lock file's text as the plan began. */
  lock: string | null;
  /** Each lock file that the apply reads, and the texts that it may have. */
  lockFiles: { directory: string; texts: (string | null)[] }[];
  /** The list of modules that `init` wrote. */
  moduleList: string | undefined;
  /** What the plan file does not hold, and so may not be written at all: variable files, and a unit's own. */
  settingsFiles: string[];
  copy: Copy | null;
}

/** After `init`. */
export async function dataOf(
  session: Session,
  baseline: Baseline,
): Promise<Pick<CodeLayout, "dataDirectory" | "moduleList">> {
  const dataDirectory = baseline.pathOf(relative(session.site.paths.root, session.dataDirectory));
  const moduleList = await readInside(baseline.tree, join(dataDirectory, "modules/modules.json"), MAX_LIST_BYTES);
  return { dataDirectory, moduleList };
}

/** Where the file or directory at `path` may have been copied from, best first. */
export function originsOf({ copy, dataDirectory }: CodeLayout, path: string): string[] {
  if (copy === null || !isBelow(copy.root, path) || isBelow(`${dataDirectory}/modules`, path)) return [path];
  return copy.layers.flatMap(({ from, to }) => (isBelow(to, path) ? [from + path.slice(to.length)] : []));
}
