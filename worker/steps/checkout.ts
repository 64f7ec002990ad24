import { join } from "node:path";
import { isStandard } from "../../src/config/repository/binaries.ts";
import { isBelow } from "../../src/config/repository/patterns.ts";
import type { Stack } from "../../src/domain/stacks/stack.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { plural } from "../../src/domain/text/text.ts";
import { type Baseline, inGit } from "../bundle/baseline.ts";
import { type Clone, type Destination, prepareClone, writeClone } from "../checkout/clone.ts";
import type { GitRepository } from "../checkout/git-repository.ts";
import { copySparsely, completeSparseCopy, sparseFiles } from "../checkout/sparse-copy.ts";
import { hasOnlyRemoteProviders } from "../providers/remote-providers.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import type { RunLog } from "../run-log.ts";
import type { WorkerContext } from "./context.ts";
import { NEXT, type Step, type StepResult } from "./step.ts";

/** Terragrunt, an engine or a wrapper may write anywhere, and only bubblewrap can show one directory in another. */
async function mayShare({ stack, services: { sandbox, toolsets } }: WorkerContext): Promise<boolean> {
  const { binary, engine, source, envValues } = stack.settings;
  const isPlain = stack.kind === "module" && engine === undefined && source === null;
  // A data directory of the stack's choosing may lie outside its own.
  if (envValues?.TF_DATA_DIR !== undefined) return false;
  if (sandbox.kind !== "bubblewrap" || !isPlain) return false;
  return isStandard(binary) && !(await toolsets.releases.isWrapped(binary));
}

function withClone(
  { stack, run: { remote, modules, signal }, services: { git } }: WorkerContext,
  work: (clone: Clone) => Promise<Checked<void>>,
): Promise<Checked<void>> {
  const prepared = async (repository: GitRepository): Promise<Checked<void>> => {
    const clone = await prepareClone(repository, stack.code, stack.needs);
    return clone.ok ? work(clone.value) : clone;
  };
  return git.use(remote, signal, prepared, modules);
}

/** A run can read its tools, and neither write nor own them. */
function destinationIn({ tree, tools }: RunPaths): Destination {
  return { tree, history: join(tools, "history") };
}

/** A submodule's `.git` file is in no tree, so a directory that has one is not copied alone. */
function ownFiles({ path, settings }: Stack, { entries, submodules, omitted }: Clone): string[] | undefined {
  if (submodules.some((submodule) => isBelow(submodule, path) || isBelow(path, submodule))) return undefined;
  const files = sparseFiles(entries, path, [...settings.varFiles, ...(settings.backendFiles ?? [])]);
  return files?.filter((file) => !omitted.has(file));
}

function logGaps({ absent, omitted }: Clone, log: RunLog): void {
  for (const { summary } of absent.values()) log.write(`${summary} The stack is not known to read it.`);
  if (omitted.size > 0) {
    const files = plural(omitted.size, "Git LFS file");
    log.write(`Left out ${files} that the stack is not known to read. To get one, name it under \`watch\`.`);
  }
}

async function writeCheckout(
  context: WorkerContext & { baseline?: Baseline },
  shares: boolean,
): Promise<StepResult<object>> {
  const { stack, directory, run, services, baseline } = context;
  const { base, head } = stack.code;
  run.log.write(`Checking out ${head === null ? base : `${head} merged onto ${base}`}`);
  const { tree } = directory.paths;
  const { trees } = services;
  const checkout = await withClone(context, async (clone) => {
    logGaps(clone, run.log);
    if (baseline !== undefined) baseline.isCommitted = inGit(clone.entries);
    const files = shares ? ownFiles(stack, clone) : undefined;
    if (files === undefined) return writeClone(clone, destinationIn(directory.paths), trees.packs);
    const borrowed = await trees.borrow(run.remote.id, clone);
    if (!borrowed.ok) return borrowed;
    directory.share({ borrowed: borrowed.value, own: join(tree, stack.path) });
    await copySparsely(files, borrowed.value.path, tree);
    return { ok: true, value: undefined };
  });
  return checkout.ok ? NEXT : checkout;
}

/**
 * Every run sees the whole tree. One that can write nothing but its stack's directory gets a copy of that alone, and
 * reads the rest from a shared checkout, until `completeCheckout`.
 */
export const checkOut: Step<WorkerContext, object> = async (context) => writeCheckout(context, await mayShare(context));

/** An apply always gets its own copy of the whole tree. */
export const checkOutForApply: Step<WorkerContext, object> = (context) => writeCheckout(context, false);

/** After `init`: copies the rest of a shared checkout, if a provider might write there. */
export const completeCheckout: Step<WorkerContext & { baseline: Baseline }, object> = async (context) => {
  const { stack, directory, run, services, baseline } = context;
  const { paths, sharing } = directory;
  if (sharing === undefined || (await hasOnlyRemoteProviders(paths))) return NEXT;
  run.log.write("Copying the rest of the repository, since a provider may write there");
  const whole = join(paths.control, "whole");
  const destination = { ...destinationIn(paths), tree: whole, finalTree: paths.tree };
  const checkout = await withClone(context, (clone) => writeClone(clone, destination, services.trees.packs));
  if (!checkout.ok) throw new Error("The tree could not be checked out a second time.");
  await completeSparseCopy(whole, paths.tree, sharing.own);
  directory.share(undefined);
  await baseline.extend(stack.path);
  return NEXT;
};
