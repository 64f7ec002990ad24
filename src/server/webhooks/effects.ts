import type { Command } from "../../domain/commands/command.ts";
import type { Announcement } from "../../domain/github-lag/announcements.ts";
import type { CommentChange } from "../../domain/github-lag/own-writes.ts";
import type { Push } from "../../domain/merges/base-moves.ts";
import type { Subject } from "../../domain/subjects/subject.ts";

/** All that is kept of a webhook, in the order in which to store it. Everything else is read when it is needed. */
export type WebhookEffect =
  | { kind: "announced"; pull?: number; announcements: Announcement[] }
  | { kind: "comment-changed"; pull: number; change: Omit<CommentChange, "seenAt"> }
  | { kind: "check"; sha: string; name: string }
  | { kind: "wake"; subject: Subject }
  | { kind: "command"; subject: Subject; command: Command }
  | { kind: "branch"; ref: string; isDefault: boolean; push?: Push };
