import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, SetUpError } from "./checkout.mjs";

function installedVersion(directory) {
  try {
    return JSON.parse(readFileSync(join(directory, "package.json"), "utf8")).version;
  } catch {
    return undefined;
  }
}

/** Compares contents and not times, so a checkout of another branch or an `npm install` causes no reinstall. */
function matchesLockFile() {
  // npm writes this last, so an interrupted install lacks it.
  if (!existsSync(join(ROOT, "node_modules", ".package-lock.json"))) return false;
  const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
  return Object.entries(packages).every(([path, { version, optional }]) => {
    const installed = installedVersion(join(ROOT, path));
    return path === "" || installed === version || (optional && installed === undefined);
  });
}

/**
 * To build a git dependency, npm runs `npm install` in a clone and lets --global leak into it. That swaps the
 * destination for a link to the clone, which npm then deletes. With --install-links it copies, and all is well.
 */
function refuseDoomedInstall({ _PACOTE_NO_PREPARE_: buildingClone, npm_config_global, npm_config_install_links }) {
  if (buildingClone && npm_config_global === "true" && npm_config_install_links !== "true") {
    throw new SetUpError("To install Planlock globally from git, run `npm install --global --install-links URL`.");
  }
}

export function ensurePackages() {
  refuseDoomedInstall(process.env);
  if (matchesLockFile()) return;
  console.error("Installing npm packages...");
  // The npm that started this script passes its own settings down, NODE_ENV=production and --global among them.
  const settings = ["--include=dev", "--include=optional", "--global=false", "--location=project", "--dry-run=false"];
  const { status } = spawnSync("npm", ["ci", ...settings, "--ignore-scripts", "--no-audit", "--no-fund"], {
    cwd: ROOT,
    stdio: ["ignore", 2, 2],
  });
  if (status !== 0) throw new SetUpError("`npm ci` failed. Put right what it reports, then run this again.");
}
