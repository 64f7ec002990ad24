import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";

function isExecutable(file: string): boolean {
  try {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Relative entries of `path` are passed over: they could find a program in a pull request's own files. */
export function which(name: string, path: string): string | undefined {
  const candidates = isAbsolute(name) ? [name] : path.split(delimiter).map((directory) => join(directory, name));
  return candidates.filter(isAbsolute).find(isExecutable);
}

/** Also looks where the system keeps its own programs, such as `nft`. An ordinary user's `PATH` lacks those places. */
export function whichSystem(name: string, path: string): string | undefined {
  return which(name, [path, "/usr/local/sbin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"].join(delimiter));
}
