import { existsSync } from "node:fs";
import { chmod, copyFile, cp, link, mkdir, readdir, readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { Hono } from "hono";
import { onTestFinished } from "vitest";
import { serveOnLoopback } from "../../../src/demo/github/loopback.ts";
import { which } from "../../../src/toolchain/which.ts";
import { RUN_NAME } from "../../../worker/run-directory/run-paths.ts";
import { CAPABILITIES } from "../../../worker/sandbox/user.ts";
import { type Bench, BINARIES, writeFiles } from "./bench.ts";

export const SANDBOXES = ["bubblewrap", "user"] as const;

/** Leaves a root worker only what compose.yaml grants it. */
export const AS_IN_A_CONTAINER = [
  "setpriv",
  "--no-new-privs",
  `--bounding-set=-all,+${Object.keys(CAPABILITIES).join(",+").toLowerCase()}`,
];

/** Opens `root` to every user, and gives a PATH with the binaries there. The tests' own may lie in a private home. */
export async function publicPath(root: string): Promise<string> {
  const path = process.env.PATH!;
  const bin = join(root, "bin");
  await chmod(root, 0o755);
  await mkdir(bin);
  for (const name of [...BINARIES, "terragrunt", "conftest", "git-lfs"]) {
    const file = await realpath(which(name, path)!);
    await link(file, join(bin, name)).catch(() => copyFile(file, join(bin, name)));
  }
  // Conda's build of Terragrunt does not know its own version.
  const records = join(await realpath(which("terragrunt", path)!), "../../conda-meta");
  if (existsSync(records)) await cp(records, join(root, "conda-meta"), { recursive: true });
  return `${bin}:${path}`;
}

/** Starts a worker whose runs can reach the binaries, the named providers and any `moduleRepository`. */
export async function startWorkerUnder(
  bench: Bench,
  sandbox: string,
  providers: string[] = [],
  { operator = {}, environment = {} } = {},
): Promise<void> {
  const mirror = join(bench.root, "mirror");
  await mkdir(mirror, { recursive: true });
  for (const provider of providers.map((type) => `registry.opentofu.org/hashicorp/${type}`)) {
    await cp(join(process.env.PLANLOCK_TEST_MIRROR!, provider), join(mirror, provider), {
      recursive: true,
      dereference: true,
    });
  }
  await bench.configure({ sandbox, provider_mirror: mirror, ...operator });
  const PATH = await publicPath(bench.root);
  await bench.workerProcess("worker", { PATH, ...environment }, sandbox === "user" ? AS_IN_A_CONTAINER : []).ready();
}

/** Serves the files as a git repository on loopback, and gives its address as a module's `source`. */
export async function moduleRepository(bench: Bench, files: Record<string, string>): Promise<string> {
  const cwd = join(bench.root, "module");
  await writeFiles(cwd, files);
  const author = ["-c", "user.name=author", "-c", "user.email=author@example.com"];
  for (const args of [
    ["init", "--initial-branch=main"],
    ["add", "."],
    ["commit", "--message=Module"],
  ]) {
    await execa("git", [...author, ...args], { cwd });
  }
  const uploadPack = async (flags: string[], input = Buffer.alloc(0)) =>
    (
      await execa("git", ["upload-pack", "--stateless-rpc", ...flags, cwd], {
        input,
        encoding: "buffer",
        stripFinalNewline: false,
      })
    ).stdout;
  const reply = (part: string, ...body: Uint8Array[]) =>
    new Response(Buffer.concat(body), { headers: { "content-type": `application/x-git-upload-pack-${part}` } });
  const service = Buffer.from("001e# service=git-upload-pack\n0000");
  const router = new Hono()
    .get("/module.git/info/refs", async () => reply("advertisement", service, await uploadPack(["--advertise-refs"])))
    .post("/module.git/git-upload-pack", async ({ req }) =>
      reply("result", await uploadPack([], Buffer.from(await req.arrayBuffer()))),
    );
  const server = await serveOnLoopback(router);
  onTestFinished(() => server.stop());
  return `git::${server.url}/module.git`;
}

/** Each copy of a committed file in a run's directory, which under bubblewrap is not where the run sees it. */
export async function copiesOf(file: string, checkout = "infra"): Promise<string[]> {
  const names = (await readdir("/tmp")).filter((name) => RUN_NAME.test(name));
  return names.map((name) => join("/tmp", name, "work", checkout, file)).filter((path) => existsSync(path));
}

/** Where a plan saw itself, and so where its apply does. */
export async function directoryOf(bench: Bench, planId: string): Promise<string> {
  return /\/tmp\/planlock-\w{12}/.exec(String(await bench.artifacts.readLog(planId)))![0];
}

/** The live processes that have `text` in their arguments or environment, by the machine's own process ids. */
export async function processesWith(part: "cmdline" | "environ", text: string): Promise<string[]> {
  const pids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
  const contents = await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/${part}`, "utf8").catch(() => "")));
  return pids.filter((_, index) => contents[index]!.includes(text));
}
