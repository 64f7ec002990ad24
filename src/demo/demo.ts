import { exitSoon, stopRequested } from "../cli/lifetime.ts";
import { refuse } from "../cli/problems.ts";
import { CAST, heading, say } from "./narration.ts";
import { serveDemo, serveStandIn } from "./serve/serve.ts";
import { onStage } from "./stage.ts";
import { tellStory } from "./story.ts";
import { ensureDemoTools } from "./tools.ts";

const INTERRUPTED = 130;

async function narrate(signal: AbortSignal): Promise<void> {
  const startedAt = Date.now();
  heading(CAST);
  await onStage("app", (stage) => tellStory(stage, signal));
  heading(
    `It went as it should, in ${Math.round((Date.now() - startedAt) / 1000)} s. \`npm run demo -- --serve\` lets you try it in a browser.`,
  );
}

export async function runDemo({ serve = false, standIn = false } = {}): Promise<number> {
  const tools = await ensureDemoTools(process.env, say);
  if (!tools.ok) return refuse(tools.problems);
  process.env.PATH = tools.value.path;

  const stopping = new AbortController();
  const stopped = stopRequested().then(() => stopping.abort());
  try {
    if (standIn) await onStage("nothing", (stage) => serveStandIn(stage, stopped));
    else if (serve) await onStage("app and console", (stage) => serveDemo(stage, stopped));
    else await narrate(stopping.signal);
    return 0;
  } catch (error) {
    if (stopping.signal.aborted) return INTERRUPTED;
    throw error;
  } finally {
    exitSoon();
  }
}
