import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, mkdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_RUN_LIMITS } from "../../../src/config/operator/limits.ts";
import { outputFiles } from "../../../worker/drivers/commands/transcript.ts";
import { execute } from "../../../worker/engines/execute.ts";
import { breachProblem } from "../../../worker/limits/breach-problem.ts";
import { withLimits } from "../../../worker/limits/limited-sandbox.ts";
import { RunDirectory } from "../../../worker/run-directory/run-directory.ts";
import { RunLog } from "../../../worker/run-log.ts";
import { chooseSandbox } from "../../../worker/sandbox/choose.ts";
import { scratch } from "../support/bench.ts";
import { processesWith, SANDBOXES } from "../support/sandboxes.ts";
import { allocate, MIB, perl, sleepers, write } from "./programs.ts";

const KILLED = { kind: "killed" };
const FINE = { kind: "exited", code: 0 };
const STAY = "sleep 60";
/** It starts no process, which could be killed. */
const PAUSE = "read -t 0.7 <> never";

async function limited(kind, limits) {
  const root = await scratch();
  await chmod(root, 0o755);
  const dataDir = join(root, "data");
  await mkdir(dataDir);
  const chosen = await chooseSandbox(kind, {
    path: process.env.PATH,
    binaries: () => [],
    shared: [],
    dataDir,
    secret: [],
  });
  if (!chosen.ok) throw new Error(JSON.stringify(chosen.problems));
  const problems = [];
  const sandbox = withLimits(chosen.value, { ...DEFAULT_RUN_LIMITS, ...limits }, ({ summary }) =>
    problems.push(summary),
  );
  const directory = await RunDirectory.create([randomBytes(32)]);
  let removal;
  const remove = () => (removal ??= directory.remove());
  onTestFinished(remove);
  const { value: session } = await directory.openSandbox(sandbox, new RunLog());
  const { paths } = directory;
  const files = outputFiles(paths, "test");
  const mark = randomBytes(8).toString("hex");
  return {
    problems,
    remove,
    mark,
    said: () => readFile(files.stdoutFile, "utf8"),
    run: async (script, savesState = false) => {
      const command = {
        file: "/bin/bash",
        args: ["-c", script, "sh", paths.plan],
        cwd: paths.tree,
        environment: { PATH: "/usr/bin:/bin", MARK: mark },
        confinement: await session.confine({ writesPlan: false }),
      };
      const orders = { ...command, ...files, socket: paths.watchdogSocket, graceMs: 60_000, savesState };
      return execute(orders, new AbortController().signal);
    },
  };
}

const MEMORY = /used [\d.]+ MiB of memory, and the memory limit is 48 MiB\.$/;
const DISK = /used [\d.]+ MiB of disk, and the disk limit is 8 MiB\.$/;
const PROCESSES = /used \d+ processes and threads, and the processes limit is 20\.$/;
const SMALL = { memory: 48 * MIB, disk: 8 * MIB, processes: 20 };

describe.each(SANDBOXES)("under %s, a command is killed", (kind) => {
  it.each([
    ["for several programs that each stay below the limit", `for n in 1 2 3; do ${allocate(25)} & done; wait`, MEMORY],
    ["for an orphan in a session of its own", `(setsid ${allocate(60)} &); ${STAY}`, MEMORY],
    ["for a file in /dev/shm", `${write(60)} > /dev/shm/$MARK; ${STAY}`, MEMORY],
    ["for a deleted file there", `exec 3> /dev/shm/$MARK; rm /dev/shm/$MARK; ${write(60)} >&3; ${STAY}`, MEMORY],
    ["for a memfd", perl.memfd(60), MEMORY],
    ["for a file in /tmp", `${write(10)} > /tmp/$MARK; ${STAY}`, DISK],
    ["for a deleted file that is still open", `exec 3> gone; rm gone; ${write(10)} >&3; ${STAY}`, DISK],
    ["for what it prints", `${write(10)} >&2; ${STAY}`, DISK],
    ["for empty files", `seq 2200 | xargs touch; ${STAY}`, DISK],
    ["for a name that is not UTF-8", `${write(10)} > "$(printf '\\377')"`, DISK],
    ["for room that it only reserved", ": > empty; fallocate --keep-size --length 10M empty", DISK],
    ["for its processes", sleepers(30), PROCESSES],
    ["for its threads", perl.threads(30), PROCESSES],
  ])("%s", async (_, script, cause) => {
    const { run, problems, mark, remove } = await limited(kind, SMALL);
    expect(await run(script)).toEqual(KILLED);
    expect(problems).toEqual([expect.stringMatching(cause)]);
    expect(await processesWith("environ", mark)).toEqual([]);
    await remove();
    expect(["/tmp", "/dev/shm"].filter((directory) => existsSync(join(directory, mark)))).toEqual([]);
  });
});

describe.each([...SANDBOXES, "none"])("under %s", (kind) => {
  it("pages that processes share, hard links, holes and unused address space count once or not at all", async () => {
    const { run, problems } = await limited(kind, SMALL);
    const files = `${write(5)} > a; ln a b; ln a c; truncate --size 1G sparse; ln -s /usr link`;
    expect(await run(`${files}; ${perl.sharing(30, 4)}`)).toEqual(FINE);
    expect(problems).toEqual([]);
  });

  it("the files of short commands add up", async () => {
    const { run, problems } = await limited(kind, SMALL);
    expect(await run(`${write(5)} > first`)).toEqual(FINE);
    expect(await run(`${write(5)} > second`)).toEqual(KILLED);
    expect(problems).toEqual([expect.stringMatching(DISK)]);
  });

  it("the kernel kills a plan before an apply, and either before the watchdog", async () => {
    const { run, said } = await limited(kind, {});
    for (const savesState of [false, true]) await run("cat /proc/self/oom_score_adj", savesState);
    expect(await said()).toBe("1000\n500\n");
  });

  it("an apply gets one interrupt, and time to end although it stays above the limit", async () => {
    const { run, problems, said } = await limited(kind, SMALL);
    const script = `trap 'echo interrupt' INT; ${allocate(60)} & wait; sleep 0.5; kill $! && echo saved; exit 1`;
    expect(await run(script, true)).toEqual({ kind: "exited", code: 1 });
    expect(await said()).toBe("interrupt\nsaved\n");
    expect(problems).toEqual([expect.stringMatching(/^The apply was interrupted because .* limit is 48 MiB\.$/)]);
  });
});

describe.each(SANDBOXES)("under %s, an apply that goes on growing", (kind) => {
  /** Each burst passes the margin of 64 processes. The shell stands for the binary, since it is given the plan file. */
  const begin = `trap 'echo interrupt' INT; mkfifo never; ln -s /bin/sleep terraform-provider-x; ./terraform-provider-x 60 & provider=$!
    sh -c '${sleepers(30)}' & wait; ${PAUSE}`;
  const burst = `sh -c 'for n in $(seq 120); do sleep 60 & done; wait'`;

  it("loses its other programs first, and then its providers, and can still save its state", async () => {
    const { run, problems, said } = await limited(kind, { processes: 20 });
    const script = `${begin}; ${burst}; kill -0 $provider && echo provider; ${PAUSE}; ${burst}; wait $provider; echo $?; exit 1`;
    expect(await run(script, true)).toEqual({ kind: "exited", code: 1 });
    expect(await said()).toBe("interrupt\nprovider\n137\n");
    expect(problems).toEqual([expect.stringContaining("so its providers were killed")]);
  });

  it("is killed when the binary itself grows", async () => {
    const { run, problems, said } = await limited(kind, { memory: 48 * MIB });
    expect(await run(`exec ${perl.growsWhenInterrupted(60, 200)} "$1"`, true)).toEqual(KILLED);
    expect(await said()).toBe("interrupt\n");
    expect(problems).toEqual([expect.stringMatching(/48 MiB\. It went on growing, so it was killed\.$/)]);
  });
});

it("`user` has the kernel refuse processes far beyond the limit", async () => {
  const { run, said } = await limited("user", { processes: 20 });
  await run("grep '^Max processes' /proc/self/limits");
  expect(await said()).toMatch(/^Max processes +552 +552 /);
});

it("`user` counts and ends a process whose name forges a line of its status", async () => {
  const { run, problems, mark } = await limited("user", SMALL);
  const name = String.raw`$(printf '\rUid: 0')`;
  expect(
    await run(`ln -s /bin/sleep "${name}"; for n in $(seq 30); do (setsid "./${name}" 60 &); done; ${STAY}`),
  ).toEqual(KILLED);
  expect(problems).toEqual([expect.stringMatching(PROCESSES)]);
  expect(await processesWith("environ", mark)).toEqual([]);
});

it("`user` clears shared memory of what is more than a little", async () => {
  for (const [mebibytes, stays] of [
    [1, true],
    [10, false],
  ]) {
    const { run, mark, remove } = await limited("user", {});
    onTestFinished(() => rm(join("/dev/shm", mark), { force: true }));
    expect(await run(`${write(mebibytes)} > /dev/shm/$MARK`)).toEqual(FINE);
    await remove();
    expect(existsSync(join("/dev/shm", mark))).toBe(stays);
  }
});

it("files below the longest path count, and are removed", async () => {
  const { run, problems, remove } = await limited("bubblewrap", SMALL);
  // They are charged as the growth of the whole disk, from which other tests may be deleting.
  const deep = `perl -e 'for (1..25) { mkdir "d" x 200; chdir "d" x 200 } exec "fallocate", "--length=100M", "large"'`;
  expect(await run(deep)).toEqual(KILLED);
  expect(problems).toEqual([expect.stringMatching(DISK)]);
  await remove();
});

it("a run gets nine tenths of a disk that is smaller than its limit, and a tmpfs counts as memory too", async () => {
  const root = await scratch();
  const orders = { most: DEFAULT_RUN_LIMITS, root, tools: "", reserve: "", start: { at: 0, taken: 0 } };
  const program = `import { Meter } from "./dist/worker/limits/meter.js";
    const meter = new Meter(${JSON.stringify(orders)});
    const usage = await meter.leftBehind();
    console.log(JSON.stringify({ usage, allowed: meter.allowed(usage).disk }));`;
  const script = 'mount -t tmpfs -o size=100m tmpfs "$0" && fallocate --length 95M "$0/large" && exec "$@"';
  const node = [process.execPath, "--input-type=module", "--eval", program];
  const { stdout } = await execa("unshare", ["--map-root-user", "--mount", "sh", "-c", script, root, ...node]);
  const { usage, allowed } = JSON.parse(stdout);
  expect([usage.disk, usage.memory, allowed]).toEqual([95 * MIB, 95 * MIB, 90 * MIB]);
  expect(
    breachProblem({ resource: "disk", used: usage.disk, allowed, killed: "everything" }, DEFAULT_RUN_LIMITS, false),
  ).toEqual({
    summary: "The run was stopped because it used 95 MiB of disk, and its worker can spare only 90 MiB.",
    remedy: expect.stringContaining("give the worker more disk"),
  });
});
