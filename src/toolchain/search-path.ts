import { homedir } from "node:os";
import { execa } from "execa";
import { isAtLeast, type ProgramName, PROGRAMS } from "./tools.ts";
import { which } from "./which.ts";

/** The version of the program that `path` leads to, if there is one and it runs. */
export async function versionOn(path: string, name: ProgramName): Promise<string | undefined> {
  const file = which(name, path);
  if (file === undefined) return undefined;
  const { failed, stdout, stderr } = await execa(file, [PROGRAMS[name].versionFlag ?? "--version"], {
    // Terraform otherwise asks its maker for the newest version, and conftest crashes without a home.
    env: { PATH: path, HOME: homedir(), CHECKPOINT_DISABLE: "1" },
    extendEnv: false,
    stdin: "ignore",
    reject: false,
    timeout: 30_000,
  });
  // OpenSSH prints its version as an error.
  return failed ? undefined : PROGRAMS[name].version.exec(stdout || stderr)?.[1];
}

export async function isGoodOn(path: string, name: ProgramName): Promise<boolean> {
  const version = await versionOn(path, name);
  return version !== undefined && isAtLeast(version, PROGRAMS[name].oldest);
}
