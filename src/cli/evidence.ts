import { readFile } from "node:fs/promises";
import { refusal, type Checked, type Problem } from "../domain/text/problem.ts";
import { code, messageOf, printable } from "../domain/text/text.ts";
import { parsePublicKeys, verifyEvidence } from "../protocol/evidence/signature.ts";
import { AppliesReply, EvidenceReply, KeysReply, type Manifest } from "../protocol/evidence/format.ts";
import { RepositoriesReply } from "../protocol/operator-api/replies.ts";
import { chooseRepository, get, printJson, printTable } from "./api.ts";
import { filterQuery } from "./audit.ts";
import { readEvidence, writeEvidence } from "./evidence-files.ts";
import { printNotes, refuse } from "./problems.ts";
import type { FilterOptions } from "./record-commands.ts";

interface ExportOptions {
  out?: string;
  json: boolean;
}

function logFaults(faults: readonly string[]): Problem[] {
  return faults.map((fault) => ({
    summary: `The audit log had a fault, so entries may be lacking: ${fault}`,
    remedy: "",
  }));
}

function describe({ repository, apply, exportedAt, missing, audit }: Manifest): void {
  const rows = [
    ["Repository", repository.name],
    ["Stack", apply.stack],
    ["Pull request", apply.pull === null ? "" : `#${apply.pull}`],
    ["Run", apply.run],
    ["Plan", apply.plan ?? ""],
    ["Outcome", apply.outcome],
    ["Time", apply.at],
    ["Exported", exportedAt],
  ];
  printTable(["Apply", ""], rows);
  const gaps = missing.map(({ what, why }) => ({ summary: `The export lacks ${what}. ${why}`, remedy: "" }));
  printNotes([...gaps, ...logFaults(audit.faults)]);
}

export async function runEvidenceList(name: string | undefined, options: FilterOptions): Promise<number> {
  const repository = await chooseRepository(name);
  if (!repository.ok) return refuse(repository.problems);
  const query = new URLSearchParams(filterQuery(options)).toString();
  const reply = await get(`/repos/${repository.value}/applies?${query}`, AppliesReply);
  if (!reply.ok) return refuse(reply.problems);
  const { applies, faults } = reply.value;
  if (options.json) printJson(applies);
  else {
    const rows = applies.map(({ at, stack, pull, by, outcome, plan, run }) => {
      return [at, stack, pull === null ? "" : `#${pull}`, by ?? "", outcome, plan ?? "", run];
    });
    printTable(["Time", "Stack", "Pull", "Who", "Outcome", "Plan", "Run"], rows);
  }
  printNotes(logFaults(faults));
  return 0;
}

async function exportApply(name: string | undefined, apply: string, { out, json }: ExportOptions): Promise<number> {
  const repository = await chooseRepository(name);
  if (!repository.ok) return refuse(repository.problems);
  const reply = await get(`/repos/${repository.value}/evidence?apply=${encodeURIComponent(apply)}`, EvidenceReply);
  if (!reply.ok) return refuse(reply.problems);
  const { manifest, files } = reply.value;
  const folder = `evidence-${manifest.apply.run.replace(/\W/g, "")}`;
  const path = out ?? folder;
  try {
    const decoded = Object.entries(files).map(([file, text]) => [file, Buffer.from(text, "base64")] as const);
    await writeEvidence(path, folder, new Map(decoded));
  } catch (error) {
    const remedy = "Give `--out` a new directory or `.tar.gz` in a place that you can write.";
    return refuse([{ summary: `${code(path)} cannot be written: ${messageOf(error)}`, remedy }]);
  }
  if (json) printJson({ path, manifest });
  else {
    describe(manifest);
    process.stdout.write(`\nSaved ${printable(path)}. Its logs and outputs can hold attribute values.\n`);
  }
  return 0;
}

/** A stack's id can look like `OWNER/REPO`, so a lone argument is a repository only if the server knows it as one. */
export async function runEvidence(
  first: string | undefined,
  second: string | undefined,
  options: ExportOptions,
): Promise<number> {
  if (second !== undefined) return exportApply(first, second, options);
  if (first !== undefined) {
    const known = await get("/repos", RepositoriesReply);
    if (!known.ok) return refuse(known.problems);
    const isRepository = known.value.repositories.some((name) => name.toLowerCase() === first.toLowerCase());
    if (!isRepository) return exportApply(undefined, first, options);
  }
  if (options.out === undefined) return runEvidenceList(first, options);
  return refuse([{ summary: "It is not clear which apply to export.", remedy: "Name a run, a plan or a stack." }]);
}

export async function runEvidenceKey({ all, json }: { all: boolean; json: boolean }): Promise<number> {
  const reply = await get("/evidence-keys", KeysReply);
  if (!reply.ok) return refuse(reply.problems);
  const keys = reply.value.keys.slice(0, all ? undefined : 1);
  if (json) printJson(keys);
  else process.stdout.write(keys.join(""));
  return 0;
}

/** Needs no server and no setting. A key that lies inside the export makes it fail, as any added file does. */
export async function checkEvidence(path: string, keyFile: string): Promise<Checked<Manifest>> {
  const remedy =
    "Name the file that the operator made with `planlock evidence key`, and gave you apart from the export.";
  let pem: Buffer;
  try {
    pem = await readFile(keyFile);
  } catch (error) {
    return refusal(`The key cannot be read: ${messageOf(error)}`, remedy);
  }
  const keys = parsePublicKeys(pem.toString(pem[0] === 0xff ? "utf16le" : "utf8"));
  if (keys.length === 0) return refusal(`${code(keyFile)} holds no Ed25519 public key.`, remedy);
  try {
    return verifyEvidence(await readEvidence(path), keys);
  } catch (error) {
    return refusal(`${code(path)} is not an intact export: ${messageOf(error)}`, "");
  }
}

export async function runEvidenceVerify(path: string, { key, json }: { key: string; json: boolean }): Promise<number> {
  const checked = await checkEvidence(path, key);
  if (!checked.ok) {
    if (json) printJson({ verified: false, faults: checked.problems.map(({ summary }) => summary) });
    return refuse([...checked.problems, { summary: "The evidence does not verify.", remedy: "" }]);
  }
  if (json) printJson({ verified: true, manifest: checked.value });
  else {
    describe(checked.value);
    process.stdout.write("\nThe signature and every file verify.\n");
  }
  return 0;
}
