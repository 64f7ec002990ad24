import { randomBytes } from "node:crypto";
import { join, relative, sep } from "node:path";

/**
 * Not `os.tmpdir()`. A plan can hold `path.cwd`, so its apply needs the same path on any worker, and providers
 * fail to start when the path of their socket is long.
 */
export const RUNS_ROOT = "/tmp";

export const RUN_NAME = /^planlock-[0-9a-f]{12}$/;

export function randomRunName(): string {
  return `planlock-${randomBytes(6).toString("hex")}`;
}

const LAYOUT = {
  root: "",
  tree: "tree",
  home: "home",
  data: "data",
  modules: "data/modules",
  temporary: "tmp",
  plan: "plan",
  cliConfig: "cli.tfrc",
  variables: "vars.tfvars.json",
  backend: "backend.hcl",
  /** Programs that were downloaded or written for the run, which it cannot change. */
  tools: "tools",
  /** Planlock's own, which no sandbox can enter. */
  control: "control",
  output: "control/output",
  record: "control/record",
  workerSocket: "control/worker.sock",
  watchdogSocket: "control/watchdog.sock",
};

export type RunPaths = Readonly<Record<keyof typeof LAYOUT, string>>;

export function runPaths(name: string): RunPaths {
  const entries = Object.entries(LAYOUT).map(([part, path]) => [part, join(RUNS_ROOT, name, path)]);
  return { ...LAYOUT, ...Object.fromEntries(entries) };
}

/** By spelling alone: the caller resolves symlinks where they matter. */
export function isWithin(directory: string, path: string): boolean {
  return relative(directory, path).split(sep)[0] !== "..";
}
