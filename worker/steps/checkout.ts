import { join } from "node:path";
import { isBelow } from "../../src/config/repository/patterns.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import type { Stack } from "../../src/domain/stacks/stack.ts";
import { plural } from "../../src/domain/text/text.ts";
import type { RunLog } from "../run-log.ts";
import { type Clone, type Destination, prepareClone, writeClone } from "../checkout/git-clone.ts";
import type { GitRepository } from "../checkout/git-repository.ts";
import { hasOnlyRemoteProviders } from "../providers/remote-providers.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import { copySparsely, graft, sparseFiles } from "../checkout/sparse-copy.ts";
import type { Facilities, Run } from "../runs/run.ts";

const DONE = { ok: true, value: undefined } as const;

/** Terragrunt, an engine or a wrapper may write anywhere, and only bubblewrap can show one directory in another. */
async function maySpare({ kind, settings }: Stack, { sandbox, supplies }: Facilities): Promise<boolean> {
  const { binary, engine, source } = settings;
  const isPlain = kind === "module" && engine === undefined && source === null;
  // A data directory of the stack's choosing may lie outside its own.
  if (settings.envValues?.TF_DATA_DIR !== undefined) return false;
  if (sandbox.kind !== "bubblewrap" || !isPlain) return false;
  return (binary === "tofu" || binary === "terraform") && !(await supplies.isWrapped(binary));
}

function withClone(
  stack: Stack,
  { remote, modules, interruption: { signal } }: Run,
  { git }: Facilities,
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

/**
 * Every run sees the whole tree. An apply gets its own copy of it all. So does any other, unless it can write nothing
 * but its stack's directory: then it reads the rest from a shared checkout, until `completeCopy`.
 */
export async function checkOut(
  { stack, phase }: { stack: Stack; phase: "plan" | "apply" },
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Checked<void>> {
  const { base, head } = stack.code;
  run.log.write(`Checking out ${head === null ? base : `${head} merged onto ${base}`}`);
  const { signal } = run.interruption;
  const { tree } = directory.paths;
  const { trees } = facilities;
  const spares = phase === "plan" && (await maySpare(stack, facilities));
  const checkout = await withClone(stack, run, facilities, async (clone) => {
    logGaps(clone, run.log);
    const files = spares ? ownFiles(stack, clone) : undefined;
    if (files === undefined) return writeClone(clone, destinationIn(directory.paths), trees.packs);
    const loan = await trees.borrow(run.remote.id, clone);
    if (!loan.ok) return loan;
    directory.share({ loan: loan.value, own: join(tree, stack.path) });
    await copySparsely(files, loan.value.path, tree);
    return DONE;
  });
  return checkout.ok ? facilities.packages.add(stack, tree, run.log, signal) : checkout;
}

/** After `init`: makes a sparse copy whole if a provider might write elsewhere in it. True when it did. */
export async function completeCopy(
  stack: Stack,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<boolean> {
  const { paths, sharing } = directory;
  if (sharing === undefined || (await hasOnlyRemoteProviders(paths))) return false;
  run.log.write("Copying the rest of the repository, since a provider may write there");
  const whole = join(paths.control, "whole");
  const destination = { ...destinationIn(paths), tree: whole, finalTree: paths.tree };
  const checkout = await withClone(stack, run, facilities, (clone) =>
    writeClone(clone, destination, facilities.trees.packs),
  );
  if (!checkout.ok) throw new Error("The tree could not be checked out a second time.");
  await graft(whole, paths.tree, sharing.own);
  directory.share(undefined);
  return true;
}
