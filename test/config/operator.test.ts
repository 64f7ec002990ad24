import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { readOperatorSettings } from "../../src/config/operator.ts";
import { scratch } from "../worker/support/bench.ts";

async function read(text: string) {
  const file = join(await scratch(), "operator.yml");
  await writeFile(file, text);
  return readOperatorSettings(file);
}

it("needs no file, and takes an empty one", async () => {
  const defaults = { ok: true, value: { providerMirror: null, binaries: [] } };
  expect(await readOperatorSettings(undefined)).toEqual(defaults);
  expect(await read("# Nothing yet.\n")).toEqual(defaults);
});

it("reads a mirror and binaries", async () => {
  expect(await read("\uFEFFprovider_mirror: https://mirror.example.com/p\r\nbinaries: [/opt/tofu]\r\n")).toEqual({
    ok: true,
    value: { providerMirror: { kind: "network", url: "https://mirror.example.com/p/" }, binaries: ["/opt/tofu"] },
  });
});

it.each([
  ["provider_mirror: http://mirror.example.com/", "`https://` address"],
  ["provider_mirror: mirror", "absolute path"],
  ["provider_mirror: /nonexistent/mirror", "not a directory"],
  ["binaries: [tofu-1.11]", "absolute path"],
  ["binarys: []", "Did you mean `binaries`?"],
  ...["repos: []", "secrets: {}", "sandbox:", "plugin_cache_dir: /x", "storage: redis", "engines: {}"].map((text) => [
    text,
    "not supported by this version",
  ]),
])("refuses %s", async (text, message) => {
  const result = await read(text);
  expect(result.ok).toBe(false);
  expect(JSON.stringify(result)).toContain(message);
});

it("names the variable when the file cannot be read", async () => {
  expect(JSON.stringify(await readOperatorSettings("/nonexistent/operator.yml"))).toContain("PLANLOCK_CONFIG");
});
