import { join } from "node:path";
import { execa } from "execa";
import { shorten } from "../domain/text/text.ts";
import { which } from "./which.ts";

const CHANNEL = "conda-forge";
const INSTALL_MS = 1_200_000;

/** A client of conda-forge. `install` returns the prefix that holds the packages. */
export interface CondaClient {
  name: string;
  install(directory: string, specs: readonly string[]): Promise<string>;
}

/** Rejects with the end of what the program said, where package managers put the cause. */
export async function runInstaller(
  file: string,
  args: readonly string[],
  env: Readonly<Record<string, string>>,
): Promise<string> {
  const result = await execa(file, args, { env, stdin: "ignore", reject: false, timeout: INSTALL_MS });
  if (!result.failed) return result.stdout;
  const said = (result.stderr || result.stdout || result.shortMessage || "").trim().split("\n").slice(-12).join(" ");
  throw new Error(result.timedOut ? "it timed out" : shorten(said.replace(/\s+/g, " "), 1000));
}

/** The clients that this machine has, quickest first. */
export function condaClients(path: string): CondaClient[] {
  return ["micromamba", "mamba", "pixi", "conda"].flatMap((name) => {
    const file = which(name, path);
    if (file === undefined) return [];
    const run = (...args: string[]): Promise<string> => runInstaller(file, args, { PATH: path });
    async function install(directory: string, specs: readonly string[]): Promise<string> {
      if (name === "pixi") {
        await run("init", "--channel", CHANNEL, directory);
        await run("add", "--manifest-path", join(directory, "pixi.toml"), ...specs);
        return join(directory, ".pixi", "envs", "default");
      }
      // With --quiet, mamba would fail without saying why.
      await run("create", "--yes", "--prefix", directory, "--override-channels", "--channel", CHANNEL, ...specs);
      return directory;
    }
    return { name, install };
  });
}

/** Homebrew installs only into its own prefix. Returns the formula's directory there. */
export async function brewInstall(brew: string, formula: string, path: string): Promise<string> {
  await runInstaller(brew, ["install", formula], { PATH: path });
  return (await runInstaller(brew, ["--prefix", formula], { PATH: path })).trim();
}
