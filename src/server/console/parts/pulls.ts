import { html } from "hono/html";
import { CHECK_NAMES } from "../../../domain/approval/branch-rules.ts";
import type { Level } from "../../../domain/pulls/assess.ts";
import { pullSubject, type PullSubject } from "../../../domain/subjects/subject.ts";
import type { PullRequestOverview, Tone } from "../../comments/overview.ts";
import { badge, type Html } from "../markup.ts";
import type { RepositoryRequest } from "../route.ts";

const TONES: Record<Level, Tone> = { success: "good", pending: "busy", "action-required": "waiting", failure: "bad" };

export const STALE =
  "Planlock's last attempt to read or write this pull request failed, so this may be out of date. It keeps trying.";

/** While reconciles are `failing`, the pull request may have moved on from what the checks judged. */
export function checkBadges({ checks, failing }: Pick<PullRequestOverview, "checks"> & { failing: boolean }): Html {
  if (failing) return badge("waiting", "Checks not known");
  const check = (key: "plan" | "apply", level: Level): Html =>
    badge(TONES[level], `${CHECK_NAMES[key]}: ${level.replace("-", " ")}`);
  return checks === null ? html`` : html`${check("plan", checks.plan)} ${check("apply", checks.apply)}`;
}

/** The pull request that the address names. */
export function requestedPull({ context, repository }: RepositoryRequest): PullSubject | undefined {
  const number = context.req.param("number") ?? "";
  return /^[1-9]\d{0,9}$/.test(number) ? pullSubject(repository.id, Number(number)) : undefined;
}
