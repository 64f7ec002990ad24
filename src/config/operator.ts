import { readFile, stat } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { z } from "zod";
import type { Checked } from "../core/problem.ts";
import { code, messageOf } from "../core/text.ts";
import { parseYaml } from "./yaml.ts";

export type ProviderMirror = { kind: "directory"; path: string } | { kind: "network"; url: string };

/** What the operator of an installation decides, and no repository can. */
export interface OperatorSettings {
  /** When set, it is the only source of providers. */
  providerMirror: ProviderMirror | null;
  /** What `binary` may name besides `tofu` and `terraform`. */
  binaries: readonly string[];
}

const MIRROR_REMEDY = "Give the absolute path of a directory, or an `https://` address without credentials or a query.";

const providerMirror = z.string(MIRROR_REMEDY).transform((text, context): ProviderMirror => {
  if (isAbsolute(text)) return { kind: "directory", path: text };
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "https:" && `${url.username}${url.password}${url.search}${url.hash}` === "") {
    // The mirror protocol resolves paths against this address, so both binaries insist on the slash.
    return { kind: "network", url: url.href.replace(/\/?$/, "/") };
  }
  context.addIssue({ code: "custom", message: MIRROR_REMEDY });
  return z.NEVER;
});

/** Passing over one of these would leave an operator trusting a limit that nothing enforces. */
const unsupported = z
  .unknown()
  .refine((value) => value === undefined, {
    error: "Remove it. This version knows `provider_mirror` and `binaries`.",
    params: { predicate: "is not supported by this version of Planlock" },
  })
  .optional();

const OperatorFile = z.strictObject({
  provider_mirror: providerMirror.optional(),
  binaries: z.array(z.string().refine(isAbsolute, "Give an absolute path, such as `/opt/tofu/1.11/tofu`.")).optional(),
  repos: unsupported,
  secrets: unsupported,
  sandbox: unsupported,
  plugin_cache_dir: unsupported,
  storage: unsupported,
  engines: unsupported,
});

/** `file` is the value of `PLANLOCK_CONFIG`. */
export async function readOperatorSettings(file: string | undefined): Promise<Checked<OperatorSettings>> {
  if (file === undefined) return { ok: true, value: { providerMirror: null, binaries: [] } };
  let bytes: Buffer;
  try {
    bytes = await readFile(file);
  } catch (error) {
    const summary = `\`PLANLOCK_CONFIG\` cannot be read: ${messageOf(error)}`;
    return { ok: false, problems: [{ summary, remedy: "Set it to the path of the operator's file, or unset it." }] };
  }
  const parsed = parseYaml(bytes, file, OperatorFile);
  if (!parsed.ok) return parsed;
  const { provider_mirror: mirror = null, binaries = [] } = parsed.value;
  if (mirror?.kind === "directory" && !(await stat(mirror.path).catch(() => undefined))?.isDirectory()) {
    const summary = `\`provider_mirror\` names ${code(mirror.path)}, which is not a directory.`;
    return { ok: false, problems: [{ summary, remedy: "Create or mount the mirror, or correct the path.", file }] };
  }
  return { ok: true, value: { providerMirror: mirror, binaries } };
}
