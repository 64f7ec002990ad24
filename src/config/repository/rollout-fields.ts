import { z } from "zod";
import type { Probe } from "../../domain/rollouts/rollout.ts";
import { count, duration, flag, list, text } from "../../domain/settings/values.ts";
import { uniqueNames } from "../yaml/fields.ts";
import { refuse } from "../yaml/schema-issues.ts";
import { labelValue, refuseCredentials } from "./layer-fields.ts";
import { leavesRoot, tidyPath } from "./patterns.ts";
import { OUTPUT_PLACEHOLDER } from "./placeholders.ts";

/** The values that say how a stack's changes go out. */

const MAX_WAVES = 20;
const MAX_PROBES = 20;
const MAX_POLICY_PATHS = 50;

export const shownName = text
  .transform((name) => name.normalize())
  .refine(
    (name) => /^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._-]{0,62}$/u.test(name),
    "Use up to 63 letters, digits, spaces, `.`, `_` and `-` in a name, from a letter or a digit.",
  );

const wanted = z
  .preprocess((value) => (Array.isArray(value) || value === null ? value : [value]), list(labelValue, 500))
  .refine((values) => values.length > 0, "Give a value, or a list of values.");

const wave = z.preprocess(
  (value) => (typeof value === "string" ? { name: value } : value),
  z.strictObject({
    name: shownName,
    match: z.record(z.string(), wanted).default({}),
    bake: duration("7d").optional(),
    manual: flag.default(false),
  }),
);
export type WaveKeys = z.infer<typeof wave>;

export const waves: z.ZodType<WaveKeys[]> = list(wave, MAX_WAVES)
  .superRefine(uniqueNames("wave"))
  .superRefine((all, context) => {
    const catchAll = all.findIndex(({ match }) => Object.keys(match).length === 0);
    if (catchAll === -1 || catchAll === all.length - 1) return;
    const predicate = "can have no targets, since an earlier wave has no `match` and takes them all";
    refuse(context, "Give the earlier wave a `match`, or put it last.", predicate, [catchAll + 1]);
  });

const URL_REMEDY = 'Give an `http://` or `https://` address in quotes, such as `"https://{output.host}/healthz"`.';

/** No message quotes the address, which may hold a credential. */
const probeUrl = z
  .string(URL_REMEDY)
  .max(2000, "Keep it under 2,000 characters.")
  .superRefine((address, context) => {
    // A digit may stand in a host, a port and a path alike.
    const sample = address.replace(OUTPUT_PLACEHOLDER, "{x}").replace(/\{[\w-]+\}/g, "1");
    const whole = address.startsWith("{") ? `https://h${sample.replace(/^1:\/\//, "")}` : sample;
    const url = URL.parse(whole.replace(/^(https?:\/\/[^/?#:@]*1)(?=[/?#:]|$)/i, "$1h"));
    if (/\{\s*outputs?\b/i.test(sample)) {
      const remedy = "Write an output as `{output.NAME}`, with no index or attribute.";
      refuse(context, remedy, "has a placeholder that cannot be read");
    } else if (address.includes("${output.")) {
      refuse(context, "Remove the `$`.", "has a `$` before a placeholder");
    } else if (url === null || !/^https?:\/\/\S+$/i.test(whole)) {
      refuse(context, URL_REMEDY);
    } else refuseCredentials(url, context);
  });

const probe = z.preprocess(
  (value) => (typeof value === "string" ? { url: value } : value),
  z
    .strictObject({
      url: probeUrl,
      status: count(200, 599).optional(),
      retries: count(0, 30).optional(),
      interval: duration("5m").optional(),
      timeout: duration("2m").optional(),
    })
    .transform(({ url, status = 200, retries = 3, interval = 10_000, timeout = 10_000 }): Probe => ({
      url,
      status,
      retries,
      intervalMs: interval,
      timeoutMs: timeout,
    })),
);

export const probes: z.ZodType<Probe[]> = list(probe, MAX_PROBES);

export const policyPaths: z.ZodType<string[]> = list(
  text
    .refine(
      (path) => !leavesRoot(tidyPath(path)) && !/:\/\/|\p{Cc}/u.test(path),
      "Give a path from the repository root.",
    )
    .refine((path) => !/^!|[*?{]/.test(path), "Name a file or a directory, without wildcards or placeholders.")
    .transform((path) => tidyPath(path) || "."),
  MAX_POLICY_PATHS,
);
