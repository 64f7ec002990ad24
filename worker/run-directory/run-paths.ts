import { randomBytes } from "node:crypto";
import { basename, join, relative, sep } from "node:path";

/**
 * Not `os.tmpdir()`. A plan can hold `path.cwd`, so a stack needs the same path on any worker, and providers fail to
 * start when the path of their socket is long.
 */
export const RUNS_ROOT = "/tmp";

export const RUN_NAME = /^planlock-[0-9a-f]{12}$/;

export function randomRunName(): string {
  return `planlock-${randomBytes(6).toString("hex")}`;
}

const LAYOUT = {
  root: "",
  /** Holds the checkout, so that no repository's name can clash with these, and whatever a run writes beside it. */
  work: "work",
  home: "home",
  temporary: "tmp",
  /** What the run has in /tmp itself. Bubblewrap shows it there, and the other sandboxes move files to and fro. */
  slashTmp: "slash-tmp",
  /** Planlock's files that the run may write. Only `modules` reaches the apply. */
  data: "data",
  /** Each data directory's `providers` is a link to this. */
  providers: "data/providers",
  /** Notes for the apply, and the modules of a unit's dependencies. */
  modules: "data/modules",
  plan: "plan",
  cliConfig: "cli.tfrc",
  variables: "vars.tfvars.json",
  backend: "backend.hcl",
  /** Programs that were downloaded or written for the run, which it cannot change. */
  tools: "tools",
  /** Where `show` reads the plan, away from all that the run has written. */
  reading: "tools/reading",
  /** Its copy of the plan file, decrypted. */
  shownPlan: "tools/reading/plan",
  /** All that `show` can write. */
  scratch: "scratch",
  /** Planlock's own, which no sandbox can enter. */
  control: "control",
  output: "control/output",
  record: "control/record",
  workerSocket: "control/worker.sock",
  watchdogSocket: "control/watchdog.sock",
};

/** Where the worker finds each part. `seenRoot` alone is a path inside the sandbox: what the run takes for `root`. */
export type RunPaths = Readonly<Record<keyof typeof LAYOUT | "tree" | "seenRoot", string>>;

export function isCheckoutName(name: string): boolean {
  return !["", ".", ".."].includes(name) && !/[/\0]/.test(name);
}

/** `checkout` is the repository's name. Null gives the layout of a version 1 bundle or record. */
export function runPaths(name: string, checkout: string | null = null, seenName = name): RunPaths {
  if (checkout !== null && !isCheckoutName(checkout)) throw new Error("The repository's name is no directory's.");
  const root = join(RUNS_ROOT, name);
  const entries = Object.entries(LAYOUT).map(([part, path]) => [part, join(root, path)]);
  const tree = checkout === null ? join(root, "tree") : join(root, LAYOUT.work, checkout);
  return { ...LAYOUT, ...Object.fromEntries(entries), tree, seenRoot: join(RUNS_ROOT, seenName) };
}

/** A plan in a version 1 bundle was made with `data` as its `TF_DATA_DIR`, and names its modules by that path. */
export function hasVersion1Layout({ root, tree }: RunPaths): boolean {
  return tree === join(root, "tree");
}

/** The text with each of the worker's paths as the run sees it. */
export function asSeen({ root, seenRoot }: RunPaths, text: string): string {
  return text.replaceAll(basename(root), basename(seenRoot));
}

/** The text with each of the run's paths as the worker finds it. */
export function onDisk({ root, seenRoot }: RunPaths, text: string): string {
  return text.replaceAll(basename(seenRoot), basename(root));
}

/** By spelling alone: the caller resolves symlinks where they matter. */
export function isWithin(directory: string, path: string): boolean {
  return relative(directory, path).split(sep)[0] !== "..";
}

/** All that sandboxed code may write, beside the plan file and /tmp. It can replace none of these directories. */
export function writableDirectories(paths: RunPaths): string[] {
  const { work, tree, home, data, temporary } = paths;
  return [work, ...(hasVersion1Layout(paths) ? [tree] : []), home, data, temporary];
}
