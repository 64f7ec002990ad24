import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { execa } from "execa";
import { expect, onTestFinished } from "vitest";
import { createApp, postForm } from "../../demo/github/manifest-client.ts";
import { startStandIn } from "../../support/github/stand-in.ts";
import { schemaViolations } from "../../support/github-schemas.ts";
import { CLI, until } from "../../support/installation.mjs";
import { scratch } from "../../toolchain/scratch.ts";

const ENTITIES = { quot: '"', amp: "&", lt: "<", gt: ">", "#39": "'" };

/** An empty directory, and a GitHub that has an organisation and no App. */
export async function newcomer() {
  const directory = await scratch();
  const cwd = join(directory, "home");
  await mkdir(cwd);
  const github = await startStandIn({ directory: join(directory, "github"), rateLimits: false });
  onTestFinished(async () => {
    await github.stop();
    expect([...github.violations, ...schemaViolations(github)]).toEqual([]);
  });
  await github.createRepository({ owner: "acme", name: "empty", files: { "README.md": "" } });
  const { GHE_HOST, GHE_PROTOCOL } = github.environment;
  const shell = { PATH: process.env.PATH, NODE_OPTIONS: process.env.NODE_OPTIONS, HOME: cwd };

  function launch(file: string, args: string[], env = {}) {
    const child = execa(file, args, { cwd, env: { ...shell, ...env }, extendEnv: false, reject: false, all: true });
    let output = "";
    child.all.on("data", (chunk) => (output += chunk));
    onTestFinished(async () => {
      child.kill("SIGKILL");
      await child;
    });
    const sees = async (pattern: RegExp): Promise<string> => {
      const what = () => `it prints ${pattern}:\n${output}`;
      return (await until(what, () => pattern.exec(output)))[0];
    };
    return { child, sees, page: () => sees(/http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}/) };
  }
  const planlock = (args: string[], env = {}) => launch(process.execPath, ["--liftoff-only", CLI, ...args], env);

  return {
    github,
    directory,
    cwd,
    launch,
    planlock,
    setup: (args: string[] = [], env = {}) => planlock(["setup", ...args], { GHE_HOST, GHE_PROTOCOL, ...env }),
    settings: async (file = ".env") =>
      parseEnv((await readFile(join(cwd, file), "utf8")).replace(/^\uFEFF/, "")) as any,
  };
}

/** Fills in the page and creates the App, without a browser. Gives the address that GitHub sends one back to. */
export async function register(page: string, answers = {}, create = createApp): Promise<URL> {
  const review = await (await postForm(page, { url: "http://localhost:3000", org: "acme", ...answers })).text();
  const attribute = (pattern: RegExp) => pattern.exec(review)![1].replace(/&(#?\w+);/g, (_, name) => ENTITIES[name]);
  return create(attribute(/action="(.*?)"/), JSON.parse(attribute(/name="manifest" value="(.*?)"/)));
}
