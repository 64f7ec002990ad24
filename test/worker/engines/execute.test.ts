import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { execute } from "../../../worker/engines/execute.ts";
import { eventually, isAlive, scratch } from "../support/bench.ts";

/** Counts interrupts, ignores them, and has a child. */
const STUBBORN = `
  process.on("SIGINT", () => console.log("interrupt"));
  const child = require("node:child_process").spawn("sleep", ["300"]);
  console.log(JSON.stringify({ watchdog: process.ppid, pids: [process.pid, child.pid] }));
  setInterval(() => {}, 1000);`;

async function launch(file: string, args: string[], graceMs = 60_000) {
  const cwd = await scratch();
  const files = { stdoutFile: join(cwd, "out"), stderrFile: join(cwd, "err"), socket: join(cwd, "s") };
  const controller = new AbortController();
  const exit = execute(
    { file, args, cwd, environment: { PATH: process.env.PATH! }, confinement: { kind: "none" }, graceMs, ...files },
    controller.signal,
  );
  const said = () => readFile(files.stdoutFile, "utf8");
  const ready = () => eventually<{ watchdog: number; pids: number[] }>(async () => JSON.parse(await said()));
  return { exit, said, ready, interrupt: () => controller.abort() };
}

it("interrupts once, and kills the whole group after the grace", async () => {
  const { exit, said, ready, interrupt } = await launch(process.execPath, ["--eval", STUBBORN], 1500);
  const { watchdog, pids } = await ready();
  interrupt();
  process.kill(watchdog, "SIGTERM");
  expect(await exit).toEqual({ kind: "killed" });
  expect((await said()).match(/interrupt/g)).toHaveLength(1);
  await eventually(async () => expect(await Promise.all(pids.map(isAlive))).toEqual([false, false]));
});

it("kills the group when the watchdog itself is killed", async () => {
  const { exit, ready } = await launch(process.execPath, ["--eval", STUBBORN]);
  const { watchdog, pids } = await ready();
  process.kill(watchdog, "SIGKILL");
  expect(await exit).toEqual({ kind: "killed" });
  await eventually(async () => expect(await Promise.all(pids.map(isAlive))).toEqual([false, false]));
});

it("tells an exit code from a program that could not be launched", async () => {
  expect(await (await launch(process.execPath, ["--eval", "process.exit(2)"])).exit).toEqual({
    kind: "exited",
    code: 2,
  });
  expect(await (await launch("/nonexistent/tofu", [])).exit).toMatchObject({ kind: "not-launched" });
});
