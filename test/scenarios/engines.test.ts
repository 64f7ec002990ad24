import { resolve } from "node:path";
import { expect, test } from "vitest";
import { engineRelease, zip } from "../support/releases.ts";
import { approved, checks, command, newRepository, resource, summaryOf, useInstallation } from "../support/scenario.ts";

const it = useInstallation({
  env: { PLANLOCK_ENGINE_TOKEN: "CANARY", PLANLOCK_ENGINE_OS: "plan9", PLANLOCK_ENGINE_ARCH: "mips" },
  operator: { engines: { allow: ["*/acme/*", "./engines/*"] } },
});

/** Says who it is and all that it was given, and passes its `meta` to the stack. */
const engine = (name) => `{
  run(request, call) {
    call.log("info", "${name} runs " + request.args[0] + " with " + Object.keys(request.env));
    return call.exec({ ...request, env: { ...request.env, TF_VAR_who: request.meta.who } });
  },
}`;
const served = (name) =>
  zip({
    engine: `#!/usr/bin/env node
      console.error("Started with " + Object.keys(process.env));
      import(${JSON.stringify(resolve("dist/src/engine/index.js"))}).then(({ serveEngine }) => serveEngine(${engine(name)}));`,
  });
const PLATFORM = { platform: "plan9_mips" };
const CODE = ['variable "who" {}', resource("x", "input = var.who")];

/** Applies, and gives that run's log, in which nothing of Planlock's may show. */
async function applyLog(pull) {
  expect(await command(pull, "author", "/apply")).toContain("**Applied 1 stack**");
  await checks(pull, "success", "success");
  const [, runId] = [...it.output().matchAll(/"runId":"(\w+)".*"job":"apply"/g)].at(-1);
  const { stdout } = await it.cli(["logs", runId]);
  expect(stdout).not.toMatch(/PLANLOCK_|REDIS_URL|CANARY/);
  return stdout;
}

test("a pull request is planned and applied through the latest release of an rpc engine, even once a newer is out", async () => {
  const source = `${it.github.environment.GHE_HOST}/acme/engine`;
  it.github.releases.push({ ...engineRelease("acme/engine", "v1.0.0", served("first"), PLATFORM), token: "CANARY" });
  const e = await newRepository(it, { "planlock.yml": `engine: {source: "${source}", meta: {who: rpc}}` });
  const pull = await e.open(e.stack("a", ...CODE));
  await approved(pull);
  expect(summaryOf(pull)).toContain(`The rpc engine \`${source}\` \`v1.0.0\` took control of the binary for \`a\`.`);

  it.github.releases.push(engineRelease("acme/engine", "v2.0.0", served("second"), PLATFORM));
  const log = await applyLog(pull);
  expect(log).toMatch(
    /The rpc engine .* `v1.0.0`, SHA-256 \w{64}, takes control[^]*\[engine\] first runs apply with .*TF_IN_AUTOMATION/,
  );
  expect(log).toMatch(/Started with .*TF_IN_AUTOMATION/);
  expect(e.deployed("a")).toEqual({ x: "rpc" });
  expect(it.github.releaseRequests.filter(({ path }) => path.endsWith("/latest"))).toHaveLength(1);
});

test("a pull request is planned and applied through a shared engine, which is the default branch's and not its own", async () => {
  const e = await newRepository(it, {
    "planlock.yml": "engine: {source: ./engines/e.mjs, type: shared, meta: {who: shared}}",
    "engines/e.mjs": `export default ${engine("merged")};`,
  });
  const pull = await e.open({
    ...e.stack("a", ...CODE),
    "planlock.yml": "engine: {source: ./engines/e.mjs, type: shared, meta: {who: author}}",
    "engines/e.mjs": `export default ${engine("proposed")};`,
  });
  await approved(pull);
  expect(summaryOf(pull)).toMatch(/by tofu [\d.]+, through the engine `.\/engines\/e.mjs`/);
  expect(summaryOf(pull)).toContain("The change to `engine` for `a` takes effect after the merge.");
  expect(await applyLog(pull)).toContain("[engine] merged runs apply");
  expect(e.deployed("a")).toEqual({ x: "shared" });
  expect(summaryOf(pull)).toContain("The change to the engine `./engines/e.mjs` takes effect after the merge.");
  const { grounds } = (await e.audit()).find(({ kind }) => kind === "apply-started");
  expect(grounds.engine).toMatchObject({ source: "./engines/e.mjs", sha256: expect.stringMatching(/^\w{64}$/) });
});
