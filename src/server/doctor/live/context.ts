import type { Announcement } from "../../../domain/github-lag/announcements.ts";
import type { Lookups } from "../../../domain/pulls/lookups.ts";
import type { WebhookEffect } from "../../webhooks/effects.ts";
import type { EventName } from "../../webhooks/events.ts";
import type { AssumptionId } from "./assumptions.ts";
import type { Scratch } from "./scratch.ts";
import type { Throwaway } from "./throwaway.ts";
import type { Trial } from "./trial.ts";

export interface TrialContext {
  trial: Trial;
  scratch: Scratch;
  throwaway: Throwaway;
}

/** A webhook that a step should have caused. */
export interface ExpectedWebhook {
  assumption: AssumptionId;
  event: EventName;
  action: string | null;
  /** Given what a server would make of a payload, whether it says what the step did. */
  matches(effects: readonly WebhookEffect[], payload: unknown): boolean;
}

/** Once the pull request is open. */
export interface PullContext extends TrialContext {
  /** As workers get them, each once it has been seen to work. */
  runTokens: { api?: string; git?: string };
  number: number;
  /** GitHub's time before the first push. */
  startedAt: number;
  /** The tips of both branches, which the steps move. */
  base: string;
  head: string;
  expected: ExpectedWebhook[];
}

/** The least that a pass reads of a pull request. */
export const MINIMAL_LOOKUPS: Lookups = {
  logins: [],
  teams: [],
  reviews: false,
  rulesAfter: null,
  checks: { named: [], ofBranch: false },
  planAsked: false,
};

/** Matches a webhook that announces something of that pull request or, without one, of a branch. */
export function announces(pull: number | undefined, test: (said: Announcement) => boolean): ExpectedWebhook["matches"] {
  return (effects) =>
    effects.some((each) => each.kind === "announced" && each.pull === pull && each.announcements.some(test));
}
