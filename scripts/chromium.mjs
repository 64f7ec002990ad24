import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

/**
 * The browser for the console's tests, or an empty string, with which those tests fail. conda-forge has none, so it
 * is installed only where Debian's can be: as root, as in a container. It needs dist/.
 */
export async function ensureChromium() {
  const { which } = await import(new URL("../dist/src/toolchain/search-path.js", import.meta.url).href);
  const onPath = (name) => which(name, process.env.PATH ?? "");
  const find = () =>
    process.env.PLANLOCK_TEST_CHROMIUM || NAMES.map(onPath).find(Boolean) || (existsSync(ON_MACOS) ? ON_MACOS : "");
  if (find() === "" && process.getuid?.() === 0 && onPath("apt-get") !== undefined) {
    console.error("Installing Chromium with apt-get...");
    const options = { stdio: ["ignore", "ignore", 2], env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } };
    spawnSync("apt-get", ["update"], options);
    spawnSync("apt-get", ["install", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core"], options);
  }
  return find();
}
