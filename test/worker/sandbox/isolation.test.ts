import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, cp, mkdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import type { Settings } from "../../../src/domain/stacks/stack.ts";
import { eventually, HTTP_BACKEND, startBench, writeFiles } from "../support/bench.ts";
import { AS_IN_A_CONTAINER, copiesOf, processesWith, publicPath, SANDBOXES } from "../support/sandboxes.ts";

/** Creates one resource, leaves a process outside its own group, and waits in a second resource. */
const WAITING = `${HTTP_BACKEND}
  resource "terraform_data" "first" { input = path.cwd }
  resource "terraform_data" "second" {
    depends_on = [terraform_data.first]
    provisioner "local-exec" {
      command = "echo $HELD; echo CANARY > mine; setsid sleep 60 >/dev/null 2>&1 & id -u > draft; mv draft reached; until [ -e open ]; do sleep 0.05; done"
    }
  }`;

async function startSite(sandbox: string) {
  const bench = await startBench();
  const at = (path: string) => join(bench.root, path);
  const held = `CANARY_HELD_${randomBytes(8).toString("hex")}`;
  const PATH = await publicPath(bench.root);
  // The App's key lies in a directory that runs are shown.
  const files = { "secret.txt": "CANARY_FILE", ".env": "CANARY", "mirror/app.pem": "CANARY" };
  await writeFiles(bench.root, { ...files, "first/tools/kept": "CANARY", "ca.pem": "an authority" });
  await mkdir(at("cache"));
  const secrets = {
    held: { ref: "env:HELD_SECRET", repos: ["acme/infra"] },
    filed: { ref: `file:${at("secret.txt")}`, repos: ["acme/infra"] },
  };
  const configure = (kind: string) =>
    bench.configure({ sandbox: kind, secrets, provider_mirror: at("mirror"), plugin_cache_dir: at("cache") });
  await configure(sandbox);
  for (const file of [...Object.keys(files), "operator.yml"]) await chmod(at(file), sandbox === "user" ? 0o600 : 0o644);
  const environment = { PATH, HELD_SECRET: held, PRIVATE_KEY_PATH: at("mirror/app.pem"), SSL_CERT_FILE: at("ca.pem") };

  async function worker(name: string, kind = sandbox) {
    const started = bench.workerProcess(
      name,
      environment,
      kind === "user" && process.getuid?.() === 0 ? AS_IN_A_CONTAINER : [],
    );
    await started.ready();
    return started;
  }
  async function planWaiting(settings: Partial<Settings> = {}) {
    const mark = `app/${randomBytes(8).toString("hex")}`;
    const job = await bench.planned(
      await bench.stack({ "app/main.tf": WAITING, [mark]: "" }, { env: { HELD: "held" }, ...settings }),
    );
    const reached = () =>
      eventually(async () => {
        const app = (await copiesOf(mark)).map(dirname).find((copy) => existsSync(join(copy, "reached")))!;
        return { app, directory: join(app, "../../.."), uid: (await readFile(join(app, "reached"), "utf8")).trim() };
      });
    return { job, reached };
  }
  return { bench, at, held, configure, worker, planWaiting };
}

describe.each([...SANDBOXES, "none"])("under %s", (sandbox) => {
  const exposed = sandbox === "none";

  it(`a run ${exposed ? "finds every canary" : "finds no canary"}, and has what it needs`, async () => {
    const { bench, at, held, worker, planWaiting } = await startSite(sandbox);
    const first = await worker("first");
    expect(first.said().includes("There is no sandbox")).toBe(exposed);
    const address = bench.states.address("other");
    const other = await planWaiting({ backend: { address } });
    const waiting = await bench.offer(other.job);
    const { app: otherApp, uid: otherUid } = await other.reached();
    const [otherPid] = await processesWith("environ", `HELD=${held}`);
    expect(await processesWith("cmdline", held)).toEqual([]);
    // The first worker is busy, so this one takes what follows. They share a data directory.
    const second = await worker("first");

    const readable = {
      "worker's environment": `/proc/${second.child.pid}/environ`,
      "data directory": at("first/tools/kept"),
      "operator's file": bench.operatorFile,
      "secret's file": at("secret.txt"),
      ".env": at(".env"),
      "App's key": at("mirror/app.pem"),
      "other run's file": join(otherApp, "mine"),
      "other run's environment": `/proc/${otherPid}/environ`,
      "own record": "../../../control/record",
    };
    const forbidden = {
      ...Object.fromEntries(Object.entries(readable).map(([name, file]) => [name, `grep -aq . ${file}`])),
      "worker's socket": "test -S ../../../control/worker.sock",
      "watchdog's socket": "test -S ../../../control/watchdog.sock",
      "writing the cache": `touch ${at("cache/v1/planted")}`,
      "writing the mirror": `touch ${at("mirror/planted")}`,
      "writing the plan file": "test -w ../../../plan",
      "writing the CLI config": "test -w ../../../cli.tfrc",
    };
    const needed = {
      git: "git init -q $HOME/repository",
      names: "getent hosts localhost",
      authority: 'grep -q authority "$SSL_CERT_FILE"',
      "own secret": 'test "$FILED" = CANARY_FILE',
      "own directories": "touch new $HOME/new $TMPDIR/new",
      "nothing inherited": 'test -z "$HELD_SECRET$PLANLOCK_KEY$REDIS_URL"',
      ...(sandbox === "user" && {
        "own uid": `test $(id -u) != ${otherUid} && test $(id -G) = $(id -u) && test $(id -u) != 0`,
      }),
    };
    const script = Object.entries({ ...forbidden, ...needed }).map(
      ([name, probe]) =>
        `if { ${probe}; } >/dev/null 2>&1; then echo "<${name}=true>"; else echo "<${name}=false>"; fi`,
    );
    const main = `${HTTP_BACKEND}
      resource "terraform_data" "probe" {
        provisioner "local-exec" { command = "sh probes.sh" }
      }
      output "planning" { value = { for name, file in ${JSON.stringify(readable)} : name => try(filebase64(file), "") != "" } }`;
    const stack = await bench.stack(
      { "probing/main.tf": main, "probing/probes.sh": script.join("\n") },
      { env: { FILED: "filed" } },
    );
    // Without bubblewrap, runs of one stack take turns.
    stack.path = stack.id = "probing";
    const run = await bench.offer(await bench.planned(stack));
    const outcome = await bench.outcomeOf(run);

    const all = (probes: object, value: boolean) =>
      Object.fromEntries(Object.keys(probes).map((name) => [name, value]));
    const log = String(await bench.artifacts.readLog(run.id));
    const found = [...log.matchAll(/<(.+)=(true|false)>/g)].map(([, name, value]) => [name, value === "true"]);
    expect(Object.fromEntries(found), log).toEqual({ ...all(forbidden, exposed), ...all(needed, true) });
    expect(outcome).toHaveProperty("outputs.planning.value", all(readable, exposed));

    await writeFile(join(otherApp, "open"), "");
    expect(await bench.outcomeOf(waiting)).toMatchObject({ kind: "applied" });
    const left = await processesWith("environ", `HELD=${held}`);
    // Without a sandbox the test's own `sleep` is left, which shows that it would be noticed.
    if (exposed) for (const pid of left) process.kill(Number(pid), "SIGKILL");
    expect(left).toHaveLength(exposed ? 1 : 0);
  });
});

describe.each(SANDBOXES)("under %s", (sandbox) => {
  it("a plan from the other sandbox applies, and a killed worker's apply saves and unlocks its state", async () => {
    const { bench, held, configure, worker, planWaiting } = await startSite("user");
    const otherKind = SANDBOXES.find((kind) => kind !== sandbox)!;
    await configure(otherKind);
    const planner = await worker("planner", otherKind);
    const { job, reached } = await planWaiting();
    planner.child.kill("SIGTERM");
    await planner.child;

    await configure(sandbox);
    const { child } = await worker("applier", sandbox);
    const run = await bench.offer(job);
    const { directory } = await reached();
    expect(bench.states.locked("app")).toBe(true);
    expect((await stat(directory)).mode & 0o007).toBe(0);
    child.kill("SIGKILL");
    await eventually(async () => expect(await processesWith("environ", `HELD=${held}`)).toEqual([]));
    expect(bench.states.state("app")?.resources.map(({ name }) => name)).toContain("first");
    expect(bench.states.locked("app")).toBe(false);

    // This worker has no secrets, and still redacts what it salvages.
    await bench.configure();
    await bench.worker("next");
    const log = await eventually(async () => (await bench.artifacts.readLog(run.id))!.toString());
    expect(log).toMatch(/first: Creation complete[^]*\[redacted\]/);
    expect(log).not.toContain(held);
    await eventually(() => expect(existsSync(directory)).toBe(false));
  });

  it("a provider runs from a directory mirror, and a local backend is refused even at an absolute path", async () => {
    const { bench, at, worker } = await startSite(sandbox);
    const provider = "registry.terraform.io/hashicorp/random";
    await cp(join(process.env.PLANLOCK_TEST_MIRROR!, provider), at(`mirror/${provider}`), { recursive: true });
    await worker("worker");
    const main = `${HTTP_BACKEND}resource "random_id" "a" { byte_length = 4 }`;
    const job = await bench.planned(
      await bench.stack({ "app/main.tf": main }, { binary: "terraform", requireLockFile: false }),
    );
    expect(job.counts.add).toBe(1);

    const files = { "app/main.tf": 'terraform {\n backend "local" {}\n}' };
    const stack = await bench.stack(files, { binary: "terraform", backend: { path: at("state") } });
    expect(await bench.run({ kind: "plan", stack, preview: true })).toMatchObject({
      problems: [{ summary: expect.stringContaining("inside the run's sandbox") }],
    });
  });
});
