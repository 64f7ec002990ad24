import type { EngineUsed } from "../../src/domain/stacks/engine.ts";
import type { LastApply } from "../../src/domain/states/lineage.ts";
import { asPlanned } from "../drivers/binary-choice/programs-note.ts";
import type { Toolset } from "../engines/toolset.ts";
import type { ToolsetRequest } from "../engines/toolset-builder.ts";
import type { Context } from "./context.ts";
import { give, type Step, type StepResult } from "./step.ts";
import type { TrustedFiles } from "./trusted-files.ts";

type Needs = Context & { trusted: TrustedFiles };
type Gives = { tools: Toolset };

async function find(
  { directory: { paths }, run: { onNotice, signal }, services, trusted: { readEngine, github, pinEngine } }: Needs,
  wanted: Pick<ToolsetRequest, "stack" | "recorded" | "lastApply">,
): Promise<StepResult<Gives>> {
  const request = { ...wanted, paths, github, pinEngine, readTrusted: readEngine, say: onNotice, signal };
  const tools = await services.toolsets.build(request);
  return tools.ok ? give({ tools: tools.value }) : tools;
}

/** Finds or downloads the binary, Terragrunt and the engine. A stack that names no binary keeps its last apply's. */
export const findTools: Step<Needs & { lastApply?: LastApply | undefined }, Gives> = (state) =>
  find(state, { stack: state.stack, lastApply: state.lastApply });

/** After the bundle is restored: the very releases and `engine` that made the plan. */
export const findPlannedTools: Step<Needs & { engine?: EngineUsed | undefined }, Gives> = async (state) => {
  const settings = await asPlanned(state.stack.settings, state.directory.paths);
  return find(state, { stack: { ...state.stack, settings }, recorded: state.engine });
};
