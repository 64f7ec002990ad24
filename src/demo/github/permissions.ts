import { z } from "zod";

export const grantsSchema = z.record(z.string(), z.enum(["read", "write"]));
export type Grants = z.infer<typeof grantsSchema>;
export type Permission = `${string}:${"read" | "write"}`;

export const GIT_PERMISSION: Permission = "contents:read";

/** The webhooks that the stand-in sends, with the permission that an App needs to subscribe to each [WH]. */
export const EVENT_PERMISSIONS = {
  pull_request: "pull_requests:read",
  pull_request_review: "pull_requests:read",
  issue_comment: "issues:read",
  push: "contents:read",
  check_run: "checks:read",
  check_suite: "checks:read",
  merge_group: "merge_queues:read",
  status: "statuses:read",
} satisfies Record<string, Permission>;

export type EventName = keyof typeof EVENT_PERMISSIONS;

export function allows(grants: Grants, permission: Permission): boolean {
  const [name = "", level] = permission.split(":");
  return grants[name] === "write" || grants[name] === level;
}

/** Every App and every token can read metadata, whether or not it asked to [unverified]. */
export function withMetadata(grants: Grants): Grants {
  return { metadata: "read", ...grants };
}

/** The re-run events come with checks:write, subscribed to or not [WH check-run-rerequested]. */
export function receives(grants: Grants, events: readonly string[], event: EventName): boolean {
  return event === "check_run" || event === "check_suite" ? allows(grants, "checks:write") : events.includes(event);
}
