import { spawnSync } from "node:child_process";

/** The first of these programs that is on the PATH, or an empty string. It needs dist/. */
export async function onPath(...names) {
  const { which } = await import(new URL("../dist/src/toolchain/which.js", import.meta.url).href);
  return names.map((name) => which(name, process.env.PATH ?? "")).find(Boolean) ?? "";
}

/** For a test tool that conda-forge lacks. It is installed only where Debian's can be: as root, as in a container. */
export async function fromDebian(title, packages, find) {
  if ((await find()) === "" && process.getuid?.() === 0 && (await onPath("apt-get")) !== "") {
    console.error(`Installing ${title} with apt-get...`);
    const options = { stdio: ["ignore", "ignore", 2], env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } };
    spawnSync("apt-get", ["update"], options);
    spawnSync("apt-get", ["install", "--yes", "--no-install-recommends", ...packages], options);
  }
  return find();
}
