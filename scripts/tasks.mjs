import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { awsEnvironment, awsMirror } from "./aws-tools.mjs";
import { ROOT, SetUpError } from "./checkout.mjs";
import { EARLIER_RELEASE, earlierBuild, UPGRADE_TEST } from "./earlier-build.mjs";
import { emit } from "./emit.mjs";
import { loadEnvFile } from "./env-file.mjs";
import { ensurePackages } from "./packages.mjs";
import { simulationSettings } from "./simulation.mjs";
import { AWS_TESTS, SLOW_TESTS } from "./slow-tests.mjs";
import { EXAMPLE_TOOLS, testEnvironment } from "./test-environment.mjs";

/** In this process and not a child, so that every signal, SIGKILL too, reaches the program itself. */
async function become(script, args) {
  process.argv = [process.execPath, join(ROOT, script), ...args];
  await import(pathToFileURL(process.argv[1]).href);
}

/** The guard in test/support covers Node alone. A namespace also holds git, OpenTofu and providers. */
function loopbackOnly(command) {
  const wrapper = join(ROOT, "scripts", "loopback-namespace.sh");
  if (spawnSync("sh", [wrapper, "true"], { stdio: "ignore" }).status === 0) return ["sh", wrapper, ...command];
  console.error("This machine allows no network namespace, so only Node processes are held to loopback addresses.");
  return command;
}

/** Tools are installed first, while the network is still there. */
async function runAsTest(script, args, tools) {
  const env = { ...process.env, ...(await testEnvironment(tools)), PLANLOCK_TEST_PREPARED: "1" };
  // Only downloads need it, and it makes each Node process parse every certificate as it starts.
  delete env.NODE_EXTRA_CA_CERTS;
  const [file, ...rest] = loopbackOnly([process.execPath, join(ROOT, script), ...args]);
  const child = spawn(file, rest, { cwd: ROOT, env, stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  const [status, signal] = await once(child, "exit");
  process.exitCode = status ?? 128 + constants.signals[signal];
}

const CLI = "dist/src/cli/main.js";

function withSettings(command, args) {
  loadEnvFile(join(ROOT, ".env"), process.env);
  return become(CLI, [command, ...args]);
}

/** The AWS provider and the earlier build are large, so they are made only for tests that Vitest's filters select. */
async function vitest(args) {
  const filters = args.filter((arg) => !arg.startsWith("-"));
  const isSelected = (file) =>
    !args.includes(`--exclude=${file}`) && (filters.length === 0 || filters.some((filter) => file.includes(filter)));
  if (AWS_TESTS.some(isSelected)) Object.assign(process.env, await awsEnvironment());
  if (isSelected(UPGRADE_TEST)) process.env.PLANLOCK_TEST_EARLIER_CLI = await earlierBuild(EARLIER_RELEASE);
  return runAsTest("node_modules/vitest/vitest.mjs", ["run", ...args]);
}

const TASKS = {
  build() {},
  prepare() {},
  docs: (args) => become("scripts/generate-configuration.mjs", args),
  demo: (args) => become(CLI, ["demo", ...args]),
  setup: (args) => become(CLI, ["setup", ...args]),
  start: (args) => withSettings("start", args),
  doctor: (args) => withSettings("doctor", args),
  backup: (args) => withSettings("backup", args),
  restore: (args) => withSettings("restore", args),
  test(args) {
    if (args.length > 0) return vitest(args);
    console.error(`${SLOW_TESTS.length} slow test files are left out. \`npm run test:slow\` runs them.`);
    return vitest(SLOW_TESTS.map((file) => `--exclude=${file}`));
  },
  "test:slow": (args) => vitest([...SLOW_TESTS, ...args]),
  "test:all": vitest,
  async "test:upgrade"([commit = EARLIER_RELEASE, ...cases]) {
    return runAsTest("test/scenarios/upgrade/run.mjs", [await earlierBuild(commit), ...cases]);
  },
  simulate(args) {
    const settings = simulationSettings(args);
    console.log(`${settings.PLANLOCK_MODEL_HISTORIES} histories, with --seed ${settings.PLANLOCK_MODEL_SEED}`);
    // The model is pure, so no tool has to be installed for it.
    Object.assign(process.env, settings, { PLANLOCK_TEST_PREPARED: "pure" });
    return become("node_modules/vitest/vitest.mjs", ["run", "--reporter=verbose", "test/domain/model/"]);
  },
  chaos: (args) => runAsTest("test/scenarios/chaos/run.mjs", args),
  async "example:aws"(args) {
    Object.assign(process.env, await awsEnvironment());
    return runAsTest("test/scenarios/examples/aws/run.mjs", args, EXAMPLE_TOOLS);
  },
  async bench(args) {
    if (args.includes("aws")) process.env.PLANLOCK_BENCH_AWS_MIRROR = await awsMirror();
    return runAsTest("bench/run.mjs", args);
  },
};

export async function runTask(name, args) {
  if (!Object.hasOwn(TASKS, name)) throw new SetUpError(`Name one of these tasks: ${Object.keys(TASKS).join(", ")}.`);
  ensurePackages();
  emit({ checkTypes: name === "build" });
  await TASKS[name](args);
}
