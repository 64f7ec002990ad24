import { join } from "node:path";
import type { Checked } from "../../src/core/problem.ts";
import type { Stack } from "../../src/core/stack.ts";
import type { GitRepository } from "../workspace/git-repository.ts";
import { hasOnlyRemoteProviders } from "../workspace/remote-providers.ts";
import type { RunDirectory } from "../workspace/run-directory.ts";
import { copySparsely, graft, sparseFiles } from "../workspace/sparse-copy.ts";
import type { Facilities, Run } from "./run.ts";

const DONE = { ok: true, value: undefined } as const;

/** Terragrunt, an engine or a wrapper may write anywhere, and only bubblewrap can show one directory in another. */
async function maySpare({ kind, settings }: Stack, { sandbox, supplies }: Facilities): Promise<boolean> {
  const { binary, engine, source } = settings;
  const isPlain = kind === "module" && engine === undefined && source === null;
  if (sandbox.kind !== "bubblewrap" || !isPlain) return false;
  return (binary === "tofu" || binary === "terraform") && !(await supplies.isWrapped(binary));
}

async function checkOutSparsely(
  stack: Stack,
  directory: RunDirectory,
  repository: GitRepository,
  { remote }: Run,
  { trees }: Facilities,
): Promise<Checked<void>> {
  const { tree } = directory.paths;
  const id = await repository.tree(stack.code);
  if (!id.ok) return id;
  const entries = await repository.list(id.value);
  if (!entries.ok) return entries;
  const files = sparseFiles(entries.value, stack.path, [
    ...stack.settings.varFiles,
    ...(stack.settings.backendFiles ?? []),
  ]);
  if (files === undefined) return repository.write(id.value, tree);
  const loan = await trees.borrow(remote.id, repository, id.value);
  if (!loan.ok) return loan;
  directory.share({ loan: loan.value, own: join(tree, stack.path) });
  await copySparsely(files, loan.value.path, tree);
  return DONE;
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
  const spares = phase === "plan" && (await maySpare(stack, facilities));
  const checkout = await facilities.git.use(run.remote, signal, (repository) =>
    spares ? checkOutSparsely(stack, directory, repository, run, facilities) : repository.checkout(stack.code, tree),
  );
  return checkout.ok ? facilities.packages.add(stack, tree, run.log, signal) : checkout;
}

/** After `init`: makes a sparse copy whole if a provider might write elsewhere in it. True when it did. */
export async function completeCopy(
  stack: Stack,
  directory: RunDirectory,
  { remote, log, interruption: { signal } }: Run,
  { git }: Facilities,
): Promise<boolean> {
  const { paths, sharing } = directory;
  if (sharing === undefined || (await hasOnlyRemoteProviders(paths))) return false;
  log.write("Copying the rest of the repository, since a provider may write there");
  const whole = join(paths.control, "whole");
  const checkout = await git.use(remote, signal, (repository) => repository.checkout(stack.code, whole));
  if (!checkout.ok) throw new Error("The tree could not be checked out a second time.");
  await graft(whole, paths.tree, sharing.own);
  directory.share(undefined);
  return true;
}
