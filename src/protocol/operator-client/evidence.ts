import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";
import { writeEvidence } from "../evidence/files.ts";
import { EvidenceReply, KeysReply, type Manifest } from "../evidence/format.ts";
import { get } from "./requests.ts";

/** Saves the evidence of the apply that a run, a plan or a stack names. */
export async function exportApply(
  repository: string,
  apply: string,
  out: string | undefined,
): Promise<Checked<{ path: string; manifest: Manifest }>> {
  const reply = await get(`/repos/${repository}/evidence?apply=${encodeURIComponent(apply)}`, EvidenceReply);
  if (!reply.ok) return reply;
  const { manifest, files } = reply.value;
  const folder = `evidence-${manifest.apply.run.replace(/\W/g, "")}`;
  const path = out ?? folder;
  try {
    const decoded = Object.entries(files).map(([file, text]) => [file, Buffer.from(text, "base64")] as const);
    await writeEvidence(path, folder, new Map(decoded));
    return { ok: true, value: { path, manifest } };
  } catch (error) {
    const remedy = "Give `--out` a new directory or `.tar.gz` in a place that you can write.";
    return refusal(`${code(path)} cannot be written: ${messageOf(error)}`, remedy);
  }
}

/** In PEM, the newest first. */
export function publicKeys(): Promise<Checked<KeysReply>> {
  return get("/evidence-keys", KeysReply);
}
