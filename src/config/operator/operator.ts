import { readFile, stat } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { z } from "zod";
import { count, duration, flag, list, text } from "../../domain/settings/values.ts";
import { type Checked, refusal } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";
import { DEFAULT_PATIENCE_MS } from "../../engine/lifecycle.ts";
import { binaryMirrors } from "../repository/binaries.ts";
import { engines } from "../repository/engine-fields.ts";
import { settingKeys } from "../repository/stack-keys.ts";
import { bots, mirrorUrl } from "../yaml/fields.ts";
import { refuse } from "../yaml/schema-issues.ts";
import { parseYaml } from "../yaml/yaml.ts";
import { type Grant, grantKeys, repositories, repositoryGlobs } from "./grants.ts";
import { binaryKeys } from "./binary-keys.ts";
import { hostList } from "./hosts.ts";
import { DEFAULT_RUN_LIMITS, limits } from "./limits.ts";
import { identities } from "./identities.ts";
import { DEFAULT_NETWORK, network } from "./network.ts";
import { DEFAULT_RETENTION, retention } from "./retention.ts";
import { SECRET_NAME } from "./secret-fields.ts";
import { secretRef, type SecretRef } from "./secret-refs.ts";
import { sshSources } from "./ssh-fields.ts";

export type ProviderMirror = { kind: "directory"; path: string } | { kind: "network"; url: string };
export type Storage = { kind: "database" } | { kind: "s3"; bucket: string; prefix: string };

export interface Secret extends Grant {
  ref: SecretRef;
  /** `ssh` names it as a key, so only the worker may have it, and no stack's settings can ask for it. */
  isDeployKey?: true;
}

const MIRROR_REMEDY = "Give the absolute path of a directory, or an `https://` address without credentials or a query.";

const providerMirror = z.string(MIRROR_REMEDY).transform((value, context): ProviderMirror => {
  if (isAbsolute(value)) return { kind: "directory", path: value };
  const url = mirrorUrl(value);
  return url?.startsWith("https:") ? { kind: "network", url } : refuse(context, MIRROR_REMEDY);
});

const STORAGE_REMEDY = "Set it to `database` or `s3://BUCKET/PREFIX`.";

/** `redis` is in operators' files from when the records were kept there, and means the database. */
const storage = z
  .string(STORAGE_REMEDY)
  .regex(/^(database|redis|s3:\/\/[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](\/[\w=-][\w.=-]*)*\/?)$/, STORAGE_REMEDY)
  .transform((value): Storage => {
    const [, , bucket, ...prefix] = value.replace(/\/$/, "").split("/");
    return bucket === undefined ? { kind: "database" } : { kind: "s3", bucket, prefix: prefix.join("/") };
  });

function absolutePath(example: string): z.ZodType<string> {
  return z.string().refine(isAbsolute, `Give an absolute path, such as ${code(example)}.`);
}

/** Rules are not among them: no operator can let a pull request loosen what judges it. */
const SETTABLE = Object.keys(settingKeys);

const settable = text.refine((key) => SETTABLE.includes(key), `Choose from ${SETTABLE.map(code).join(", ")}.`);

/** `match` holds `owner/name` globs. Letter case never counts. */
const repositoryEntry = z.strictObject({
  match: repositoryGlobs,
  max_destroy_ceiling: count(0, 1_000_000).optional(),
  min_approvals: count(0, 100).optional(),
  pr_may_set: list(settable).optional(),
  plan_only: flag.optional(),
  atlantis_commands: flag.optional(),
  autoplan_bots: bots.optional(),
  scheduled_bots: bots.optional(),
  modules: repositories(/^[\w-]+\/[\w.-]+$/, "Write `OWNER/REPO`, without wildcards.")
    .refine((names) => names.length <= 500, "List at most 500.")
    .optional(),
});
export type RepositoryEntry = z.infer<typeof repositoryEntry>;

const secret = z.strictObject({ ref: secretRef, ...grantKeys });

const OperatorFile = z
  .strictObject({
    repos: list(repositoryEntry).optional(),
    secrets: z
      .record(z.string().regex(SECRET_NAME, "Use letters, digits, `.`, `_` and `-`, from a letter."), secret)
      .nullish(),
    identities: identities.nullish(),
    sandbox: z
      .enum(["auto", "bubblewrap", "user", "none"], "Set it to `auto`, `bubblewrap`, `user` or `none`.")
      .optional(),
    limits: limits.optional(),
    network: network.optional(),
    plugin_cache_dir: absolutePath("/var/cache/planlock/providers").optional(),
    provider_mirror: providerMirror.optional(),
    storage: storage.optional(),
    retention: retention.optional(),
    binaries: list(absolutePath("/opt/tofu/1.11/tofu")).optional(),
    package_hosts: hostList.optional(),
    probe_hosts: hostList.optional(),
    binary_mirrors: binaryMirrors.nullish(),
    binary_keys: binaryKeys.nullish(),
    engines: engines.nullish(),
    ssh: sshSources.optional(),
    discovery: z
      .strictObject({ timeout: duration("30m").optional(), memory_mb: count(128, 65_536).optional() })
      .nullish(),
  })
  .superRefine(({ ssh = [], secrets }, context) => {
    for (const [index, { key, knownHosts }] of ssh.entries()) {
      for (const [field, name] of Object.entries({ key, known_hosts: knownHosts })) {
        if (Object.hasOwn(secrets ?? {}, name)) continue;
        refuse(context, "Give the name of an entry under `secrets`.", undefined, ["ssh", index, field]);
      }
    }
  });

/** What the operator of an installation decides, and no repository can. */
const OperatorSettings = OperatorFile.transform(({ ssh = [], ...file }) => {
  const secrets = Object.entries(file.secrets ?? {}).map(([name, each]): [string, Secret] => [
    name,
    ssh.some(({ key }) => key === name) ? { ...each, isDeployKey: true } : each,
  ]);
  return {
    /** Null admits every repository where the App is installed. */
    repos: file.repos ?? null,
    secrets: new Map(secrets),
    identities: new Map(Object.entries(file.identities ?? {})),
    ssh,
    sandbox: file.sandbox ?? "auto",
    /** For each run. Null is the operator's `none`. */
    limits: file.limits === undefined ? DEFAULT_RUN_LIMITS : file.limits,
    network: file.network ?? DEFAULT_NETWORK,
    pluginCacheDir: file.plugin_cache_dir ?? null,
    /** When set, it is the only source of providers. */
    providerMirror: file.provider_mirror ?? null,
    storage: file.storage ?? ({ kind: "database" } satisfies Storage),
    retention: file.retention ?? DEFAULT_RETENTION,
    /** What `binary` may name besides `tofu` and `terraform`. */
    binaries: file.binaries ?? [],
    binaryMirrors: file.binary_mirrors ?? {},
    binaryKeys: file.binary_keys ?? {},
    /** `allow` holds globs over sources. With none, engines are off. */
    engines: { allow: file.engines?.allow ?? [], patienceMs: file.engines?.patience ?? DEFAULT_PATIENCE_MS },
    /** Where `source` may download from: `HOST` or `*.DOMAIN`, either with a `:PORT`, in lower case. */
    packageHosts: file.package_hosts ?? [],
    /** Where `probes` may send requests, in the same form. */
    probeHosts: file.probe_hosts ?? [],
    /** What one discovery may take. */
    discovery: {
      timeoutMs: file.discovery?.timeout ?? 120_000,
      memoryBytes: (file.discovery?.memory_mb ?? 1024) * 2 ** 20,
    },
  };
});
export type OperatorSettings = z.infer<typeof OperatorSettings>;

/** `file` is the value of `PLANLOCK_CONFIG`. A server reads it so, since it has none of the workers' directories. */
export async function readOperatorFile(file: string | undefined): Promise<Checked<OperatorSettings>> {
  if (file === undefined) return { ok: true, value: OperatorSettings.parse({}) };
  let bytes: Buffer;
  try {
    bytes = await readFile(file);
  } catch (error) {
    const summary = `\`PLANLOCK_CONFIG\` cannot be read: ${messageOf(error)}`;
    return refusal(summary, "Set it to the path of the operator's file, or unset it.");
  }
  return parseYaml(bytes, file, OperatorSettings);
}

/** For a machine that runs the binary. */
export async function readOperatorSettings(file: string | undefined): Promise<Checked<OperatorSettings>> {
  const settings = await readOperatorFile(file);
  const mirror = settings.ok ? settings.value.providerMirror : null;
  if (mirror?.kind === "directory" && !(await stat(mirror.path).catch(() => undefined))?.isDirectory()) {
    const summary = `\`provider_mirror\` names ${code(mirror.path)}, which is not a directory.`;
    return { ok: false, problems: [{ summary, remedy: "Create or mount the mirror, or correct the path.", file }] };
  }
  return settings;
}
