import { join } from "node:path";
import { CHECK_NAMES } from "../../domain/approval/branch-rules.ts";
import { INTRODUCTION, heading, say } from "../narration.ts";
import type { DemoServices } from "../services.ts";
import { pullPath, pullRequestPages } from "./pages.ts";
import { createExampleRepository } from "./repository.ts";

const ENDING = "Ctrl-C stops it, and nothing of it is kept.";

export async function serveDemo(services: DemoServices, stopped: Promise<void>): Promise<void> {
  const { github } = services;
  heading(INTRODUCTION);
  const served = await createExampleRepository(services, Object.values(CHECK_NAMES));
  github.mount(pullRequestPages(served));
  const [first] = served.proposals;
  const start = first === undefined ? "/" : pullPath(served.repository, await served.repository.openPull(first));
  heading(`Open ${github.url}${start}`);
  say("Read the comment, approve, and comment /apply. Its links lead to the console: sign in there as `reviewer`.");
  say(ENDING);
  await stopped;
}

/** No App is registered and no check is required, as on a GitHub that has never met Planlock. */
export async function serveStandIn(services: DemoServices, stopped: Promise<void>): Promise<void> {
  const { github, directory } = services;
  const served = await createExampleRepository(services, []);
  github.mount(pullRequestPages(served));
  heading(`A stand-in for GitHub is at ${github.url}, with the repository acme/infra and no App.`);
  say("In another terminal:");
  say(
    `  GHE_HOST=${new URL(github.url).host} GHE_PROTOCOL=http PLANLOCK_DATA_DIR=${join(directory, "data")} npm run setup -- --org acme`,
  );
  say("  npm start");
  say("  npm run doctor   # in a third");
  say(`Then open a pull request at ${github.url}/acme/infra`);
  say(`${ENDING} Then delete .env and private-key.pem, before you set up on GitHub itself.`);
  await stopped;
}
