import { chmodSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { packageFile } from "../../src/config/package-files.ts";
import { asSeen, type RunPaths } from "../run-directory/run-paths.ts";
import { writeForRun } from "../run-directory/untrusted.ts";
import { makeReadable } from "./tools-directory.ts";

/* Planlock's own programs that run in another process. Each is named by its path in dist/, and is run as it was built. */

/** The compiler puts each import on one line. */
const IMPORT = /^(?:import|(?:import|export) .* from) "(.+)";$/gm;

export function builtFile(program: string): string {
  return packageFile(join("dist", program));
}

/**
 * Copies a program and the files that it imports to the run's directory, because a sandbox may have no way to where
 * Planlock is installed. The program can therefore import no package. Gives the path of the copy.
 */
export function copyProgram({ tools }: RunPaths, program: string): string {
  const root = join(tools, "programs");
  function copy(file: string): void {
    const target = join(root, file);
    if (existsSync(target)) return;
    const text = readFileSync(builtFile(file), "utf8");
    makeReadable(dirname(target));
    writeForRun(target, text);
    for (const [, name = ""] of text.matchAll(IMPORT)) {
      if (name.startsWith(".")) copy(join(dirname(file), name));
      else if (!name.startsWith("node:"))
        throw new Error(`${program} runs without packages, but ${file} imports ${name}.`);
    }
  }
  copy(program);
  const manifest = join(root, "package.json");
  if (!existsSync(manifest)) writeForRun(manifest, JSON.stringify({ type: "module" }));
  return join(root, program);
}

/**
 * Writes an executable that Terragrunt or the watchdog can start in place of the binary. Its `#!` line starts `program`
 * with Node.js, and its second line holds `settings` for `readCommand`. It is not a shell script, because a shell drops
 * variables with names such as `TF_VAR_a-b`.
 */
export function writeCommand(paths: RunPaths, file: string, program: string, settings: unknown): void {
  // A `#!` line cannot hold a long path, or one with a space, so it names two links.
  const [node, script] = [join(paths.tools, "node"), join(paths.tools, basename(program))];
  makeReadable(dirname(file));
  if (!existsSync(node)) symlinkSync(process.execPath, node);
  symlinkSync(asSeen(paths, program), script);
  writeForRun(file, `#!${asSeen(paths, `${node} ${script}`)}\n${JSON.stringify(settings)}\n`);
  chmodSync(file, 0o755);
}
