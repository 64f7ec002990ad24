import { type Binary, exactVersion } from "../../../src/config/repository/binaries.ts";
import { lockEntries } from "../../../src/discovery/settings/lock-file.ts";
import { parseJson } from "../../../src/protocol/json.ts";
import { parseLabel } from "../../engines/binary.ts";
import { lastApplier } from "../../engines/choose-binary.ts";
import { readLock } from "../../providers/lock-file.ts";
import type { Commands } from "../commands/commands.ts";
import { factsInPlan, factsOf } from "../state/state-facts.ts";
import { State, writerOf } from "./state-writer.ts";
import { storedState } from "./stored-state.ts";

type LastWriter =
  | { kind: "known"; binary: Binary; release?: string | undefined }
  /** There is nothing in the state for a binary to take over. */
  | { kind: "none" }
  | { kind: "unknown" };

/** After a plan, which failed unless `planned`. It runs a command only for a state that Planlock was not the last to write. */
export async function lastWriter(
  commands: Commands,
  planned: boolean,
  needs: { binary: boolean; release: boolean },
): Promise<LastWriter> {
  const { session, version } = commands;
  const { paths, tools } = session.site;
  const { lastApply, installed } = tools.choice;
  const facts = planned ? await factsInPlan(paths.plan) : undefined;
  if (facts?.lineage === "") return { kind: "none" };
  const last = parseLabel(lastApply?.binaryVersion ?? "");
  if (last && facts && facts.lineage === lastApply?.lineage && facts.serial === lastApply.serial) {
    return { kind: "known", binary: last.product, release: last.number };
  }

  // `init` has locked the state's providers too. Terraform keeps OpenTofu's addresses for them, and so shows them.
  const locked = lockEntries((await readLock(paths.tree, session.directory)) ?? "").map(({ source }) => source);
  const hosts = new Set(locked.map((source) => source.split("/")[0]));
  const isTerraforms = hosts.has("registry.terraform.io") && !hosts.has("registry.opentofu.org");
  if (!needs.release && planned && version.product === "terraform" && isTerraforms) {
    return { kind: "known", binary: "terraform" };
  }

  const stored = parseJson(State, (await storedState(commands)) ?? "");
  // Another lineage than the plan's means that the binary found its state somewhere else than Planlock looked.
  let state: State | undefined = facts === undefined || stored?.lineage === facts.lineage ? stored : undefined;
  let isEmpty = facts?.size === 0;
  if (state === undefined && needs.binary && !isEmpty) {
    const pulled = await commands.pullState();
    const printed = parseJson(State, pulled ?? "");
    state = printed && { ...printed, terraform_version: undefined };
    isEmpty = pulled !== undefined && factsOf(pulled)?.size === 0;
  }
  const isRewrittenByTofu = (source: string): boolean =>
    version.product === "tofu" && (planned || locked.length > 0) && !locked.includes(source);
  const [tofu, terraform] = await Promise.all([installed("tofu"), installed("terraform")]);
  const releases = { tofu, terraform, [version.product]: version.number };
  const binary = state && writerOf(state, { isRewrittenByTofu, releases });
  if (binary !== undefined) return { kind: "known", binary, release: exactVersion(state?.terraform_version ?? "") };
  if (isEmpty) return { kind: "none" };
  const applier = lastApplier(lastApply);
  return applier === undefined ? { kind: "unknown" } : { kind: "known", binary: applier };
}
