import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it } from "vitest";
import { readInside, readPlainFile } from "../../../worker/run-directory/untrusted.ts";
import { scratch, writeFiles } from "../support/bench.ts";

it("reads only a plain file of a bounded size that really lies inside", async () => {
  const root = await scratch();
  const at = (name: string) => join(root, "tree", name);
  await writeFiles(root, { "tree/file": "text", "tree/large": "far too long", outside: "CANARY" });
  const links = { near: "file", far: "../outside", up: "..", loop: "loop" };
  for (const [name, target] of Object.entries(links)) await symlink(target, at(name));
  await execa("mkfifo", [at("fifo")]);
  for (const name of ["file", "near"]) expect(await readInside(at(""), at(name), 10)).toBe("text");
  for (const name of ["far", "up/outside", "loop", "fifo", "large", "missing", "."]) {
    expect(await readInside(at(""), at(name), 10), name).toBeUndefined();
  }
  for (const name of ["near", "fifo"]) expect(await readPlainFile(at(name), 10), name).toBeUndefined();
});
