// `npm run example:aws`
import * as narrator from "../../../../dist/src/demo/narration.js";
import { withServices } from "./services.mjs";
import { checkOnLaptop, deliver } from "./walkthrough.mjs";

const INTERRUPTED = 130;

const startedAt = Date.now();
const stopping = new AbortController();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stopping.abort());

narrator.heading("examples/aws, with Planlock's real server and worker, Terraform, Terragrunt and the AWS provider.");
narrator.say("moto stands in for AWS, and a local stand-in for GitHub. The provider is large, so this takes minutes.");
try {
  await withServices(async (services) => {
    const repo = await deliver(services, narrator);
    await checkOnLaptop(services, repo, narrator);
  }, stopping.signal);
  narrator.heading(`It went as it should, in ${Math.round((Date.now() - startedAt) / 1000)} s.`);
} catch (error) {
  if (!stopping.signal.aborted) console.error(`\n${error.message}`);
  // An interrupted walkthrough may still be waiting for a comment.
  process.exit(stopping.signal.aborted ? INTERRUPTED : 1);
}
