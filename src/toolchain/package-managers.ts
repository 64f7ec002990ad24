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

function condaLike(name: string, file: string, path: string): CondaClient {
  return {
    name,
    async install(directory, specs) {
      // With --quiet, mamba would fail without saying why.
      const options = ["--yes", "--prefix", directory, "--override-channels", "--channel", CHANNEL];
      await runInstaller(file, ["create", ...options, ...specs], { PATH: path });
      return directory;
    },
  };
}

function pixi(file: string, path: string): CondaClient {
  return {
    name: "pixi",
    async install(directory, specs) {
      await runInstaller(file, ["init", "--channel", CHANNEL, directory], { PATH: path });
      await runInstaller(file, ["add", "--manifest-path", join(directory, "pixi.toml"), ...specs], { PATH: path });
      return join(directory, ".pixi", "envs", "default");
    },
  };
}

/** The clients that this machine has, quickest first. */
export function condaClients(path: string): CondaClient[] {
  return ["micromamba", "mamba", "pixi", "conda"].flatMap((name) => {
    const file = which(name, path);
    if (file === undefined) return [];
    return [name === "pixi" ? pixi(file, path) : condaLike(name, file, path)];
  });
}

/** Homebrew installs only into its own prefix. Returns the formula's directory there. */
export async function brewInstall(brew: string, formula: string, path: string): Promise<string> {
  await runInstaller(brew, ["install", formula], { PATH: path });
  return (await runInstaller(brew, ["--prefix", formula], { PATH: path })).trim();
}
