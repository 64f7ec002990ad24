import { chmod, mkdir, readFile, symlink } from "node:fs/promises";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { conformanceSuite } from "../../src/engine/index.ts";
import { scratch, writeFiles } from "../worker/support/bench.ts";

const planlock = (...args) => execa(process.execPath, ["dist/src/cli/main.js", ...args], { reject: false });

test("the example in docs/guides/write-an-engine.md passes its own tests, with Planlock as a package", async () => {
  const page = await readFile("docs/guides/write-an-engine.md", "utf8");
  const files = [...page.matchAll(/^```js\n((?:#!.*\n)?\/\/ (\S+\.mjs)\n[^]*?)^```/gm)].map(([, text, name]) => [
    name,
    text,
  ]);
  expect(files.map(([name]) => name)).toEqual(["engine.mjs", "serve.mjs", "engine.test.mjs"]);
  const cwd = await scratch();
  await writeFiles(cwd, Object.fromEntries(files));
  await chmod(join(cwd, "serve.mjs"), 0o755);
  await mkdir(join(cwd, "node_modules"));
  await symlink(resolve("."), join(cwd, "node_modules/planlock"));
  const { stdout } = await execa(process.execPath, ["--test-reporter=tap", "engine.test.mjs"], { cwd, reject: false });
  expect(stdout).toMatch(/^# pass 10\n# fail 0$/m);
});

async function shared(run) {
  const directory = await scratch();
  await writeFiles(directory, { "engine.mjs": `export default { async run(request, call) { ${run} } };` });
  return join(directory, "engine.mjs");
}

test.each([
  ["loses exit code 2", "return (await call.exec(request)) % 2;", 0, "must give exit code 2, and gave 0"],
  ["talks on standard output", 'await call.stdout("Hello\\n"); return call.exec(request);', 0, "the binary's alone"],
  ["takes a signal for success", "return call.exec(request).catch(() => 0);", 3, "the engine gave 0"],
  ["leaks", "return call.exec({ ...request, env: { ...process.env, ...request.env } });", 4, "must not be added"],
  ["gives no exit code", "", 1, "ended without an exit code"],
])("the suite catches an engine that %s", async (_, run, index, said) => {
  await expect(conformanceSuite({ source: await shared(run), type: "shared" })[index].run()).rejects.toThrow(said);
});

test("`planlock engine check` reports each check, and an engine started by hand says what it is", async () => {
  const source = await shared("throw new Error(request.meta.why);");
  const checked = await planlock("engine", "check", source, "--type=shared", '--meta={"why": "no role"}');
  expect(checked.stdout.match(/^FAIL .+\n +The engine crashed: no role$/gm)).toHaveLength(5);
  expect(checked.exitCode).toBe(1);
  await expect(conformanceSuite({ source })[0].run()).rejects.toThrow("--type shared");
  expect(await planlock("engine", "terraform")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/^This is an engine/),
  });
});
