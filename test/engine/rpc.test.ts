import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runCommand } from "../../src/engine/lifecycle.ts";
import { RpcEngine } from "../../src/engine/rpc-engine.ts";
import { eventually, isAlive, scratch } from "../worker/support/bench.ts";

const FAULTY = resolve("test/fixtures/engines/faulty.mjs");
const REFERENCE = resolve("dist/src/engine/bin/opentofu.js");

async function script(text) {
  const file = join(await scratch(), "engine");
  await writeFile(file, text, { mode: 0o755 });
  return file;
}

/** `patienceMs` starts to count after the handshake, which a busy machine can make slow. */
async function through(file, { meta = {}, env = {}, program = ["true"], interruptAt, patienceMs = 60_000, start }) {
  const place = { workingDir: await scratch(), env: { PATH: process.env.PATH, ...env } };
  const engine = new RpcEngine({ file, ...place, patienceMs: start ?? 60_000, onNoise() {} });
  onTestFinished(() => engine.close());
  const said = { stdout: "", stderr: "" };
  const interruption = new AbortController();
  const call = {
    signal: interruption.signal,
    async stdout(text) {
      if ((said.stdout += text).includes(interruptAt)) interruption.abort();
    },
    stderr: async (text) => void (said.stderr += text),
    log() {},
  };
  const [command, ...args] = program;
  const request = { ...place, meta, command, args };
  try {
    await engine.init(request, call);
    const started = { run: (...all) => engine.run(...all), shutdown: (...all) => engine.shutdown(...all) };
    return { code: await runCommand(started, request, call, patienceMs), ...said };
  } catch ({ failure }) {
    return { failure, ...said };
  }
}

test.each([
  ["echo Starting; sleep 60", "printed"],
  ['echo "1|1|unix|$PWD/socket|netrpc"; sleep 60', "printed"],
  ['echo "1|2|unix|$PWD/socket|grpc"; sleep 60', "printed"],
  ["exit 0", "crashed"],
  ["sleep 60", "hung"],
])("an engine that does %j in place of a handshake has failed", async (body, failure) => {
  const start = failure === "hung" ? 50 : undefined;
  expect(await through(await script(`#!/bin/sh\n${body}\n`), { start })).toMatchObject({ failure });
});

test.each([
  ["crash", "crashed"],
  ["no-code", "no-exit-code"],
  ["error-after-success", "crashed"],
  ["code-256", "no-exit-code"],
  ["hang", "hung"],
])("an engine's run has failed after: %s", async (fault, failure) => {
  const options = { meta: { fault }, interruptAt: "under way", patienceMs: fault === "hang" ? 50 : undefined };
  expect(await through(FAULTY, options)).toMatchObject({ failure });
});

test("a missing program and a failed Init are failures", async () => {
  expect(await through("/nonexistent/engine", {})).toMatchObject({ failure: "not-started" });
  expect(await through(FAULTY, { env: { FAULT: "init" } })).toMatchObject({ failure: "init-failed" });
});

/** Counts interrupts for a while after the first. */
const COUNTER = `
  process.on("SIGINT", () => (console.log("interrupt"), setTimeout(() => process.exit(2), 200)));
  console.log("under way");
  setInterval(() => {}, 1000);`;

test("an interrupt reaches the binary once through an engine that ignores it, and a lost Shutdown costs nothing", async () => {
  const program = [process.execPath, "--eval", COUNTER];
  expect(await through(FAULTY, { program, interruptAt: "under way" })).toMatchObject({
    code: 2,
    stdout: "under way\ninterrupt\n",
  });
});

test("a served engine carries `meta` and a line of 5 MB, and has no exit code for a binary that was killed", async () => {
  const file = await script(`#!/usr/bin/env node
    import(${JSON.stringify(resolve("dist/src/engine/index.js"))}).then(({ serveEngine }) => serveEngine({
      async run(request, call) {
        await call.stdout(JSON.stringify(request.meta) + "😀é".repeat(850_000));
        return call.exec(request);
      },
    }));`);
  const meta = { text: "é", nested: { list: [1, true, null] }, empty: "" };
  const result = await through(file, { meta, program: ["sh", "-c", "kill -9 $$"] });
  expect(result.stdout === JSON.stringify(meta) + "😀é".repeat(850_000)).toBe(true);
  expect(result).toMatchObject({ failure: "crashed", stderr: expect.stringContaining("killed by SIGKILL") });
});

test("a daemon that holds the binary's output open does not hold up the engine, and ends with it", async () => {
  const tofu = join(await scratch(), "tofu");
  await writeFile(tofu, "#!/bin/sh\nsleep 300 &\necho $!\nexit 2\n", { mode: 0o755 });
  const { code, stdout } = await through(REFERENCE, { program: [tofu] });
  expect(code).toBe(2);
  await eventually(async () => expect(await isAlive(Number(stdout))).toBe(false));
});
