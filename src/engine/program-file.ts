import { constants } from "node:fs";
import { access, open } from "node:fs/promises";

/** A JavaScript file with no `#!` line can only be meant as a shared engine. Started, it would be read as shell. */
export async function isBareModule(file: string): Promise<boolean> {
  if (!/\.[cm]?js$/.test(file)) return false;
  const handle = await open(file);
  try {
    const { buffer } = await handle.read(Buffer.alloc(2), 0, 2, 0);
    return buffer.toString() !== "#!";
  } finally {
    await handle.close();
  }
}

/** Throws unless the file can be started as an rpc engine. */
export async function checkProgram(file: string): Promise<void> {
  await access(file);
  if (await isBareModule(file)) {
    throw new Error(`${file} is a module with no #! line. For a shared engine, give the type: --type shared.`);
  }
  await access(file, constants.X_OK).catch(() => {
    throw new Error(`${file} is not executable. Run chmod +x on it, or give a module the type: --type shared.`);
  });
}
