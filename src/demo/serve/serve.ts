import { join } from "node:path";
import { CHECK_NAMES } from "../../domain/approval/branch-rules.ts";
import { CAST, heading, say } from "../narration.ts";
import type { Stage } from "../stage.ts";
import { pullPath, pullRequestPages } from "./pages.ts";
import { createShowcase } from "./repository.ts";

const ENDING = "Ctrl-C stops it, and nothing of it is kept.";

export async function serveDemo(stage: Stage, stopped: Promise<void>): Promise<void> {
  const { github } = stage;
  heading(CAST);
  const showcase = await createShowcase(stage, Object.values(CHECK_NAMES));
  github.mount(pullRequestPages(showcase));
  const [first] = showcase.proposals;
  const start = first === undefined ? "/" : pullPath(showcase.repository, await showcase.repository.openPull(first));
  heading(`Open ${github.url}${start}`);
  say("Read the comment, approve, and comment /apply. Its links lead to the console: sign in there as `reviewer`.");
  say(ENDING);
  await stopped;
}

/** No App is registered and no check is required, as on a GitHub that has never met Planlock. */
export async function serveStandIn(stage: Stage, stopped: Promise<void>): Promise<void> {
  const { github, directory } = stage;
  const showcase = await createShowcase(stage, []);
  github.mount(pullRequestPages(showcase));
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
