/** The first of these programs that is on the PATH, or an empty string. It needs dist/. */
export async function onPath(...names) {
  const { which } = await import(new URL("../dist/src/toolchain/which.js", import.meta.url).href);
  return names.map((name) => which(name, process.env.PATH ?? "")).find(Boolean) ?? "";
}

/** For a test tool that conda-forge lacks. It is installed only where Debian's can be: as root, as in a container. */
export async function fromDebian(title, packages, find) {
  if ((await find()) === "") {
    const { installFromDebian } = await import(new URL("../dist/src/toolchain/debian.js", import.meta.url).href);
    await installFromDebian(packages, (line) => console.error(`${title}: ${line}`));
  }
  return find();
}
