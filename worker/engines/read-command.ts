import { readFileSync } from "node:fs";

/** For a program that was started through a file from `writeCommand`: that file's settings, and the arguments. */
export function readCommand(): { settings: string; args: string[] } {
  const [, , file = "", ...args] = process.argv;
  const [, settings = ""] = readFileSync(file, "utf8").split("\n");
  return { settings, args };
}
