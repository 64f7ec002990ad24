import { exitSoon, stopRequested } from "../cli/lifetime.ts";
import { refuse } from "../cli/problems.ts";
import { heading, say } from "./narration.ts";
import { onStage } from "./stage.ts";
import { tellStory } from "./story.ts";
import { ensureDemoTools } from "./tools.ts";

const INTERRUPTED = 130;

export async function runDemo(): Promise<number> {
  const tools = await ensureDemoTools(process.env, say);
  if (!tools.ok) return refuse(tools.problems);
  process.env.PATH = tools.value.path;

  const startedAt = Date.now();
  const stopping = new AbortController();
  void stopRequested().then(() => stopping.abort());
  heading("Planlock, with its real server and worker, Redis, git and OpenTofu. Only GitHub is a local stand-in.");
  try {
    await onStage((stage) => tellStory(stage, stopping.signal));
  } catch (error) {
    if (stopping.signal.aborted) return INTERRUPTED;
    throw error;
  } finally {
    exitSoon();
  }
  heading(
    `It went as it should, in ${Math.round((Date.now() - startedAt) / 1000)} s. docs/installation.md shows how to set it up on GitHub.`,
  );
  return 0;
}
