import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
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
  return { cwd, exit, said, ready, interrupt: () => controller.abort() };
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

it("gives a watchdog one command after another, and nothing of one reaches the next", async () => {
  const first = await launch("/bin/sh", ["-c", "sleep 300 & echo $PPID $!"]);
  await first.exit;
  const [parent, child] = (await first.said()).split(" ").map(Number);
  await eventually(async () => expect(await isAlive(child!)).toBe(false));
  expect((await readdir(first.cwd)).toSorted()).toEqual(["err", "out"]);

  const second = await launch("/bin/sh", ["-c", "echo $PPID; until [ -e go ]; do sleep 0.02; done"]);
  first.interrupt();
  await eventually(async () => expect(Number(await second.said())).toBe(parent));
  const meanwhile = await launch("/bin/sh", ["-c", `echo $PPID; : > ${second.cwd}/go`]);
  for (const { exit } of [second, meanwhile]) expect(await exit).toEqual({ kind: "exited", code: 0 });
  expect(Number(await meanwhile.said())).not.toBe(parent);
});

it("lets a process end while its watchdog is idle, and the watchdog ends with it", async () => {
  const cwd = await scratch();
  const files = { stdoutFile: join(cwd, "out"), stderrFile: join(cwd, "err"), socket: join(cwd, "s") };
  const command = { file: "/bin/sh", args: ["-c", "echo $PPID"], cwd, environment: {} };
  const orders = JSON.stringify({ ...command, ...files, confinement: { kind: "none" }, graceMs: 0 });
  const program = `import { execute } from "./dist/worker/engines/execute.js";
    await execute(${orders}, new AbortController().signal);`;
  await execa(process.execPath, ["--input-type=module", "--eval", program], { timeout: 50_000 });
  const watchdog = Number(await readFile(files.stdoutFile, "utf8"));
  await eventually(async () => expect(await isAlive(watchdog)).toBe(false));
});
