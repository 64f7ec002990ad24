import type { Checked } from "../domain/text/problem.ts";
import { INTRODUCTION, heading, say } from "./narration.ts";
import { serveDemo, serveStandIn } from "./serve/serve.ts";
import { withServices } from "./services.ts";
import { walkThrough } from "./walkthrough.ts";
import { ensureDemoTools } from "./tools.ts";

async function narrate(signal: AbortSignal): Promise<void> {
  const startedAt = Date.now();
  heading(INTRODUCTION);
  await withServices("app", (services) => walkThrough(services, signal));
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
    if (standIn) await withServices("nothing", (services) => serveStandIn(services, stopped));
    else if (serve) await withServices("app and console", (services) => serveDemo(services, stopped));
    else await narrate(stopping.signal);
    return { ok: true, value: "finished" };
  } catch (error) {
    if (stopping.signal.aborted) return { ok: true, value: "interrupted" };
    throw error;
  }
}
