import { EVENT_PERMISSIONS, type EventName } from "../../../src/demo/github/permissions.ts";

const ACTIONS: Record<string, string[]> = {
  pull_request: ["opened", "reopened", "synchronize", "edited", "closed", "ready_for_review", "converted_to_draft"],
  pull_request_review: ["submitted", "dismissed"],
  issue_comment: ["created", "edited", "deleted"],
  push: [],
  check_run: ["created", "completed", "rerequested"],
  check_suite: ["rerequested"],
  merge_group: ["checks_requested", "destroyed"],
  status: [],
} satisfies Record<EventName, string[]>;

/** The webhooks that this stand-in sends: the permission that each needs, and its actions [WH]. */
export const EVENTS = Object.fromEntries(
  Object.entries(EVENT_PERMISSIONS).map(([event, permission]) => [event, { permission, actions: ACTIONS[event] }]),
);
