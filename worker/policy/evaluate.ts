import type { PolicyResult } from "../../src/domain/rollouts/rollout.ts";
import { plural, printable, shorten } from "../../src/domain/text/text.ts";
import { sensitiveValues } from "../drivers/plan/sensitive-values.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Collection } from "./collect.ts";
import { type PolicySite, runConftest } from "./conftest.ts";
import { onlyErrors, readErrors, readResults } from "./report.ts";

const MAX_MESSAGES = 25;
const MAX_LENGTH = 500;
const MAX_DETAILS = 20_000;

export interface Evaluation extends PolicySite {
  /** Knows the run's secrets. */
  redactor: Redactor;
  /** Given conftest's own words when it fails, with what is sensitive redacted. */
  onErrorDetails: (details: string) => void;
}

/** Redacted before it is cut, since half a secret is not recognised. */
function fitToPublish(messages: readonly string[], redactor: () => Redactor): string[] {
  const distinct = [...new Set(messages)].toSorted();
  const shown = distinct.slice(0, MAX_MESSAGES).map((message) => {
    const line = redactor().redact(message).replace(/\s+/g, " ").trim();
    return shorten(printable(line), MAX_LENGTH) || "(no message)";
  });
  const more = distinct.length - shown.length;
  return more > 0 ? [...shown, `and ${plural(more, "more message")}`] : shown;
}

/** Judges the text of `show -json`. Whatever keeps a policy from a verdict is among the errors. It throws once `signal` aborts. */
export async function evaluate(
  policies: Collection,
  json: string,
  site: Evaluation,
  signal: AbortSignal,
): Promise<PolicyResult> {
  let combined: Redactor | undefined;
  const redactor = (): Redactor => (combined ??= site.redactor.with(sensitiveValues(json)));
  let result = onlyErrors();
  if (policies.files.size > 0) {
    const { kind, text } = await runConftest(policies, json, site, signal);
    if (kind === "errored") site.onErrorDetails(shorten(redactor().redact(policies.unstage(text)), MAX_DETAILS).trim());
    const details = site.host.kind === "worker" ? "The run log has the details." : "";
    if (kind === "printed") result = readResults(text);
    else result = onlyErrors(...(kind === "failed" ? [text] : readErrors(text, details).map(policies.unstage)));
  }
  return {
    passed: result.passed,
    denials: fitToPublish(result.denials, redactor),
    warnings: fitToPublish(result.warnings, redactor),
    errors: fitToPublish([...policies.errors, ...result.errors], redactor),
  };
}
