import type { Checked } from "../domain/text/problem.ts";
import { CAST, heading, say } from "./narration.ts";
import { serveDemo, serveStandIn } from "./serve/serve.ts";
import { onStage } from "./stage.ts";
import { tellStory } from "./story.ts";
import { ensureDemoTools } from "./tools.ts";

async function narrate(signal: AbortSignal): Promise<void> {
  const startedAt = Date.now();
  heading(CAST);
  await onStage("app", (stage) => tellStory(stage, signal));
  heading(
    `It went as it should, in ${Math.round((Date.now() - startedAt) / 1000)} s. \`npm run demo -- --serve\` lets you try it in a browser.`,
  );
}

export interface DemoOptions {
  serve?: true;
  standIn?: true;
}

/** `stopRequested` is first called once the tools are there, so that Ctrl-C ends a download at once. */
export async function runDemo(
  { serve, standIn }: DemoOptions,
  stopRequested: () => Promise<void>,
): Promise<Checked<"finished" | "interrupted">> {
  const tools = await ensureDemoTools(process.env, say);
  if (!tools.ok) return tools;
  process.env.PATH = tools.value.path;

  const stopping = new AbortController();
  const stopped = stopRequested().then(() => stopping.abort());
  try {
    if (standIn) await onStage("nothing", (stage) => serveStandIn(stage, stopped));
    else if (serve) await onStage("app and console", (stage) => serveDemo(stage, stopped));
    else await narrate(stopping.signal);
    return { ok: true, value: "finished" };
  } catch (error) {
    if (stopping.signal.aborted) return { ok: true, value: "interrupted" };
    throw error;
  }
}
