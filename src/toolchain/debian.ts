import { messageOf } from "../domain/text/text.ts";
import { runInstaller } from "./package-managers.ts";
import { which } from "./which.ts";

/** For what conda-forge lacks. Only root can, as in a container. The caller finds out whether the programs are there. */
export async function installFromDebian(packages: readonly string[], say: (line: string) => void): Promise<void> {
  const apt = which("apt-get", process.env.PATH ?? "");
  if (packages.length === 0 || apt === undefined || process.getuid?.() !== 0) return;
  const title = new Intl.ListFormat("en").format(packages);
  const run = (...args: string[]): Promise<string> => runInstaller(apt, args, { DEBIAN_FRONTEND: "noninteractive" });
  say(`Installing ${title} with apt-get...`);
  // One source that cannot be reached fails the update, and need not be the packages' own.
  await run("update").catch(() => {});
  await run("install", "--yes", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=120", ...packages).catch(
    (error: unknown) => say(`Installing ${title} with apt-get failed: ${messageOf(error)}`),
  );
}
