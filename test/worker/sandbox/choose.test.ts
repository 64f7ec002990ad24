import { randomBytes } from "node:crypto";
import { chmod, mkdir, readFile, stat, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { which } from "../../../src/toolchain/which.ts";
import { outputFiles } from "../../../worker/drivers/commands/transcript.ts";
import { execute } from "../../../worker/engines/execute.ts";
import { RunDirectory } from "../../../worker/run-directory/run-directory.ts";
import { RunLog } from "../../../worker/run-log.ts";
import { chooseSandbox } from "../../../worker/sandbox/choose.ts";
import type { HostPaths } from "../../../worker/sandbox/host-paths.ts";
import { machineMounts } from "../../../worker/sandbox/mounts.ts";
import { eventually, scratch, writeFiles } from "../support/bench.ts";
import { processesWith, SANDBOXES } from "../support/sandboxes.ts";

async function machine(overrides: Partial<HostPaths> = {}) {
  const root = await scratch();
  await chmod(root, 0o755);
  const dataDir = join(root, "data");
  await mkdir(dataDir);
  const surroundings = { path: process.env.PATH!, binaries: () => [], shared: [], dataDir, secret: [dataDir] };
  return { root, surroundings: { ...surroundings, ...overrides } satisfies HostPaths };
}

async function sandboxOf(kind: "auto" | "bubblewrap" | "user", surroundings: HostPaths) {
  const sandbox = await chooseSandbox(kind, surroundings);
  if (sandbox.ok) return sandbox.value;
  const reasons = sandbox.problems.slice(0, -1).map(({ summary, remedy }) => `${summary} ${remedy}`);
  throw new Error(`This machine cannot provide the sandbox that the test needs. ${reasons.join(" ")}`);
}

async function enclosed(kind: "bubblewrap" | "user") {
  const directory = await RunDirectory.create([randomBytes(32)]);
  onTestFinished(() => directory.remove());
  const sandboxSession = await directory.openSandbox(
    await sandboxOf(kind, (await machine()).surroundings),
    new RunLog(),
  );
  if (!sandboxSession.ok) throw new Error(JSON.stringify(sandboxSession.problems));
  const { paths } = directory;
  const files = outputFiles(paths, "test");
  return {
    said: () => readFile(files.stdoutFile, "utf8"),
    complained: () => readFile(files.stderrFile, "utf8"),
    run: async (script: string, variables: Record<string, string>, signal = new AbortController().signal) => {
      const confinement = await sandboxSession.value.confine({ writesPlan: false });
      const environment = { PATH: "/usr/bin:/bin", ...variables };
      const command = { file: "/bin/sh", args: ["-c", script], cwd: paths.tree, environment, confinement };
      return execute({ ...command, ...files, socket: paths.watchdogSocket, graceMs: 700 }, signal);
    },
  };
}

describe.each(SANDBOXES)("a command under %s", (kind) => {
  it("gets one interrupt, and is killed after the grace with all that it started", async () => {
    const { run, said } = await enclosed(kind);
    const mark = randomBytes(8).toString("hex");
    const stop = new AbortController();
    const script = "trap 'echo interrupt' INT; setsid sleep 60 & echo ready; while :; do sleep 0.02; done";
    const exit = run(script, { MARK: mark }, stop.signal);
    await eventually(async () => expect(await said()).toContain("ready"));
    stop.abort();
    expect(await exit).toEqual({ kind: "killed" });
    expect(await said()).toBe("ready\ninterrupt\n");
    expect(await processesWith("environ", mark)).toEqual([]);
  });

  it("is the only process that its variables act on, and holds no descriptor of the worker's", async () => {
    const { run, said, complained } = await enclosed(kind);
    const variables = { NODE_OPTIONS: "--require=/missing", LD_PRELOAD: "/missing.so", ODD: "a 'b'\n--c" };
    const script = 'echo "$ODD"; for n in 3 4 5 6 7 8 9; do [ ! -e /proc/self/fd/$n ] || echo $n; done; exit 2';
    expect(await run(script, variables)).toEqual({ kind: "exited", code: 2 });
    expect(await said()).toBe(`${variables.ODD}\n`);
    expect((await complained()).match(/missing\.so/g)).toHaveLength(1);
    expect(await run("grep -q '^NoNewPrivs:.1' /proc/self/status", {})).toEqual({ kind: "exited", code: 0 });
    expect(await run(":", { BAD: "a\0b" })).toMatchObject({ kind: "not-launched" });
  });
});

it("`auto` takes bubblewrap, then user, and otherwise refuses with each remedy", async () => {
  const { root, surroundings } = await machine();
  expect((await sandboxOf("auto", surroundings)).kind).toBe("bubblewrap");
  await writeFile(join(root, "bwrap"), "#!/bin/sh\necho 'No permissions to create a namespace' >&2; exit 1", {
    mode: 0o755,
  });
  expect((await sandboxOf("auto", { ...surroundings, path: `${root}:${surroundings.path}` })).kind).toBe("user");
  expect(await chooseSandbox("auto", { ...surroundings, path: root })).toMatchObject({
    problems: [
      { summary: expect.stringContaining("No permissions"), remedy: expect.stringContaining("user namespaces") },
      { summary: expect.stringContaining("not installed"), remedy: expect.stringContaining("as root") },
      { remedy: expect.stringContaining("`sandbox: none`") },
    ],
  });
});

it("`user` closes the data directory, and refuses open secrets, hidden binaries and writable mirrors", async () => {
  const { root, surroundings } = await machine();
  await sandboxOf("user", surroundings);
  expect((await stat(surroundings.dataDir)).mode & 0o777).toBe(0o700);

  await writeFiles(root, { "app.pem": "CANARY", "home/tofu": "", "mirror/index": "" });
  await chmod(join(root, "home"), 0o700);
  await chmod(join(root, "mirror"), 0o777);
  const [secret, binary, shared] = [join(root, "app.pem"), join(root, "home/tofu"), join(root, "mirror")];
  const refused = await chooseSandbox("user", {
    ...surroundings,
    secret: [secret],
    binaries: () => [binary],
    shared: [shared],
  });
  expect(refused.ok || refused.problems.slice(0, 3).map(({ summary }) => summary)).toEqual([
    expect.stringContaining(`could read \`${secret}\``),
    expect.stringContaining(`cannot reach \`${binary}\``),
    expect.stringContaining(`could write \`${shared}\``),
  ]);
});

it("`user` fails a run when a secret's file has been opened since the start, and names it only in the log", async () => {
  const { root, surroundings } = await machine();
  const sandbox = await sandboxOf("user", { ...surroundings, secret: [join(root, "rotated")] });
  await writeFiles(root, { rotated: "CANARY" });
  const directory = await RunDirectory.create([randomBytes(32)]);
  onTestFinished(() => directory.remove());
  const log = new RunLog();
  const refused = await directory.openSandbox(sandbox, log);
  expect(refused.ok).toBe(false);
  expect(JSON.stringify(refused)).not.toContain(root);
  expect(String(log.contents())).toContain(join(root, "rotated"));
});

it("bubblewrap shows a conda prefix's programs and libraries, and nothing else of it or around it", async () => {
  const { root, surroundings } = await machine();
  const files = ["conda-meta/history", "bin/git", "lib/libz.so", "etc/token", ".condarc"];
  await writeFiles(join(root, "prefix"), Object.fromEntries(files.map((file) => [file, ""])));
  await chmod(join(root, "prefix/bin/git"), 0o755);
  await symlink(join(root, "prefix/bin/git"), join(root, "git"));
  expect(which("git", root)).toBe(join(root, "git"));
  const options = machineMounts({ ...surroundings, path: root }).flatMap((mount) => mount.options);
  const named = new Set(options.filter((word) => word.startsWith(root)).map((word) => word.slice(root.length)));
  expect([...named].sort()).toEqual(["/git", "/prefix/bin", "/prefix/bin/git", "/prefix/lib"]);
  expect(options).not.toContain("/etc");
});
