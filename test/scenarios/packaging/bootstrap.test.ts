import { once } from "node:events";
import { existsSync } from "node:fs";
import { cp, mkdir, readFile, rm, stat, symlink, writeFile } from "node:fs/promises";
import { delimiter, join, resolve } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { loadEnvFile } from "../../../scripts/env-file.mjs";
import { scratch, writeProgram } from "../../toolchain/scratch.ts";

const manifest = JSON.parse(await readFile("package.json", "utf8"));
const lockFile = JSON.parse(await readFile("package-lock.json", "utf8"));

/** A checkout with the real scripts and compiler, whose whole program is `main`. */
async function checkout(main: string) {
  const cwd = await scratch();
  const write = (name: string, text: string) => writeFile(join(cwd, name), text);
  const lock = (version: string) =>
    write("package-lock.json", JSON.stringify({ packages: { "": {}, "node_modules/typescript": { version } } }));
  for (const name of ["scripts", "package.json", "tsconfig.json"]) await cp(name, join(cwd, name), { recursive: true });
  await symlink(resolve("node_modules"), join(cwd, "node_modules"));
  await lock(lockFile.packages["node_modules/typescript"].version);
  await mkdir(join(cwd, "src", "cli"), { recursive: true });
  await write("src/cli/main.ts", `#!/usr/bin/env node\n${main}\n`);
  // The real npm must never reinstall here: node_modules is a link to the one in use.
  await writeProgram(join(cwd, "bin", "npm"), 'echo "npm $*"; exit 1');
  const run = (args: string[], env = {}) =>
    execa(process.execPath, ["scripts/run.mjs", ...args], {
      cwd,
      env: { PATH: join(cwd, "bin") + delimiter + process.env.PATH, ...env },
      reject: false,
    });
  return { cwd, write, lock, run };
}

test("demo builds the program and passes on its arguments and its exit code", async () => {
  const { run } = await checkout('console.log(process.argv.slice(2).join(" ")); process.exitCode = 3;');
  expect(await run(["demo", "--serve"])).toMatchObject({ stdout: "demo --serve", stderr: "", exitCode: 3 });
});

test("start reads .env under the real environment, and gets signals", async () => {
  const { run, write } = await checkout(`
    const timer = setInterval(() => {}, 1000);
    process.on("SIGTERM", () => { console.log("drained"); clearInterval(timer); });
    console.log(process.env.FIRST, process.env.SECOND);`);
  await write(".env", '\uFEFFFIRST="from the file"\r\nSECOND=file\r\n');
  const started = run(["start"], { SECOND: "real" });
  onTestFinished(() => void started.kill("SIGKILL"));
  await once(started.stdout, "data");
  started.kill("SIGTERM");
  expect(await started).toMatchObject({ stdout: "from the file real\ndrained", exitCode: 0 });
});

test("the example settings load, with the empty ones empty", () => {
  const environment = {};
  loadEnvFile(".env.example", environment);
  expect(environment).toEqual({
    APP_ID: "",
    WEBHOOK_SECRET: "",
    PRIVATE_KEY_PATH: "./private-key.pem",
    PLANLOCK_KEY: "",
    POSTGRES_PASSWORD: "",
    REDIS_PASSWORD: "",
  });
});

test("a type error fails the build alone", async () => {
  const { run } = await checkout('const count: number = "ran"; console.log(count);');
  expect(await run(["build"])).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("TS2322") });
  expect(await run(["demo"])).toMatchObject({ exitCode: 0, stdout: "ran" });
});

test("a rebuild leaves unchanged files alone and drops those without a source", async () => {
  const { cwd, run, write } = await checkout("");
  await write("src/old.ts", "export const old = 1;");
  await run(["build"]);
  const before = await stat(join(cwd, manifest.bin.planlock));
  expect(before.mode & 0o111).toBe(0o111);
  expect(existsSync(join(cwd, "dist/src/old.js"))).toBe(true);
  await rm(join(cwd, "src/old.ts"));
  await run(["build"]);
  expect((await stat(join(cwd, manifest.bin.planlock))).ino).toBe(before.ino);
  expect(existsSync(join(cwd, "dist/src/old.js"))).toBe(false);
});

test("packages that differ from the lock file are installed again, development ones included", async () => {
  const { run, lock } = await checkout("");
  await lock("0.0.0");
  const { exitCode, stderr } = await run(["build"], { NODE_ENV: "production" });
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/npm ci --include=dev[^]*`npm ci` failed/);
});

test.each(["18.20.4", "20.18.3"])("Node %s is told what it needs", async (version) => {
  const pretend = `data:text/javascript,Object.defineProperty(process.versions,"node",{value:"${version}"})`;
  const result = await execa(process.execPath, ["--import", pretend, "scripts/run.mjs"], { reject: false });
  expect(result).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`20.19 or later, and this is ${version}`),
  });
});

test("the lock file names no registry", () => {
  expect(JSON.stringify(lockFile)).not.toContain('"resolved"');
});
