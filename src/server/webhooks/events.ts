import type { EmitterWebhookEventName } from "@octokit/webhooks";
import { z } from "zod";
import { parseAtlantisCommand } from "../../domain/commands/atlantis-syntax.ts";
import { parseCommand } from "../../domain/commands/syntax.ts";
import type { Repository } from "../../domain/stacks/repository.ts";
import { Sha } from "../../domain/stacks/stack.ts";
import { parseSubject, pullSubject, type Subject } from "../../domain/subjects/subject.ts";
import { GitHubTime, Login } from "../github/client/api.ts";
import {
  Branch,
  CommandAnnounced,
  GroupAnnounced,
  MergeAnnounced,
  PullAnnounced,
  PushAnnounced,
  ReviewAnnounced,
} from "./announcements.ts";
import { ofCheckRun, ofStatus } from "./check-events.ts";
import type { WebhookEffect } from "./effects.ts";
import { readPush } from "./pushed-files.ts";

export const EVENTS = [
  "check_run",
  "check_suite",
  "issue_comment",
  "merge_group",
  "pull_request",
  "pull_request_review",
  "push",
  "status",
] as const satisfies EmitterWebhookEventName[];
export type EventName = (typeof EVENTS)[number];

const Envelope = z.object({
  action: z.string().optional(),
  installation: z.object({ id: z.int() }),
  repository: z.object({
    id: z.int(),
    name: z.string(),
    owner: z.object({ login: z.string() }),
    default_branch: z.string(),
  }),
  sender: z.object({ login: Login, type: z.string().optional() }).optional(),
});
type Envelope = z.infer<typeof Envelope>;

const Numbered = z.object({ number: z.int() });

const CommentEvent = z.object({
  issue: Numbered.extend({ pull_request: z.unknown().optional() }),
  comment: z.object({
    id: z.number(),
    body: z.string(),
    created_at: GitHubTime,
    updated_at: GitHubTime,
    user: z.object({ login: Login, type: z.string().optional() }).nullable(),
  }),
});

const PullEvent = z.object({ pull_request: Numbered.extend({ base: z.object({ ref: z.string() }) }) });
const PushEvent = z.object({ ref: Branch });
const CheckRunEvent = z.object({ check_run: z.object({ external_id: z.string() }) });
const SuitePull = Numbered.extend({ base: z.object({ repo: z.object({ id: z.int() }) }) });
const CheckSuiteEvent = z.object({ check_suite: z.object({ pull_requests: z.array(SuitePull) }) });
const GroupEvent = z.object({ merge_group: z.object({ head_sha: Sha, head_ref: Branch, base_ref: Branch }) });

const PULL_ACTIONS = [
  "opened",
  "reopened",
  "synchronize",
  "edited",
  "closed",
  "ready_for_review",
  "converted_to_draft",
];

/** Only `created` carries a command: anyone with write access can edit another person's comment. */
function ofComment({ action, repository, sender }: Envelope, payload: unknown, aliases: boolean): WebhookEffect[] {
  const { issue, comment } = CommentEvent.parse(payload);
  if (!issue.pull_request || comment.user === null) return [];
  const subject = pullSubject(repository.id, issue.number);
  if (comment.user.type === "Bot") {
    if (action === "created" || sender?.login === comment.user.login) return [];
    const kind = action === "deleted" ? "deleted" : "edited";
    const change = { kind, id: comment.id, body: comment.body, updatedAt: comment.updated_at } as const;
    return [
      { kind: "comment-changed", pull: issue.number, change },
      { kind: "wake", subject },
    ];
  }
  if (action !== "created") return [];
  const request = parseCommand(comment.body) ?? (aliases ? parseAtlantisCommand(comment.body) : undefined);
  if (request === undefined) return [];
  const { id, user, created_at } = comment;
  const command = { v: 1, id: String(id), commentId: id, author: user.login, at: created_at, request } as const;
  return [
    { kind: "announced", pull: issue.number, announcements: CommandAnnounced.parse(payload) },
    { kind: "command", subject, command },
  ];
}

/** The button plans again, whichever check it is on. It never applies. */
function ofRerun({ sender }: Envelope, subjects: readonly Subject[], deliveryId: string): WebhookEffect[] {
  return subjects.map((subject) => {
    if (subject.kind !== "pull" || sender === undefined) return { kind: "wake", subject };
    const request = { kind: "plan" as const, stacks: [] };
    const [id, author] = [`rerun-${deliveryId}`, sender.login];
    return { kind: "command", subject, command: { v: 1, id, commentId: null, author, at: Date.now(), request } };
  });
}

/** A merge moves its base branch, whose own webhook may be late or lost. */
function ofPull({ action, repository }: Envelope, payload: unknown): WebhookEffect[] {
  const { number: pull, base } = PullEvent.parse(payload).pull_request;
  const merge = action === "closed" ? MergeAnnounced.parse(payload) : [];
  const effects: WebhookEffect[] = [
    { kind: "announced", pull, announcements: [...PullAnnounced.parse(payload), ...merge] },
    { kind: "wake", subject: pullSubject(repository.id, pull) },
  ];
  if (merge.length > 0)
    effects.push({ kind: "branch", ref: base.ref, isDefault: base.ref === repository.default_branch });
  return effects;
}

function effectsOf(
  name: EventName,
  deliveryId: string,
  envelope: Envelope,
  payload: unknown,
  aliases: boolean,
): WebhookEffect[] {
  const { action = "", repository } = envelope;
  switch (name) {
    case "pull_request":
      return PULL_ACTIONS.includes(action) ? ofPull(envelope, payload) : [];
    case "pull_request_review": {
      const pull = PullEvent.parse(payload).pull_request.number;
      return [
        { kind: "announced", pull, announcements: ReviewAnnounced.parse(payload) },
        { kind: "wake", subject: pullSubject(repository.id, pull) },
      ];
    }
    case "issue_comment":
      return ofComment(envelope, payload, aliases);
    case "push": {
      const { ref } = PushEvent.parse(payload);
      return [
        { kind: "announced", announcements: PushAnnounced.parse(payload) },
        { kind: "branch", ref, isDefault: ref === repository.default_branch, push: readPush(payload) },
      ];
    }
    case "status":
      return ofStatus(payload);
    case "check_run": {
      if (action !== "rerequested") return ofCheckRun(action, payload);
      const subject = parseSubject(CheckRunEvent.parse(payload).check_run.external_id);
      return ofRerun(envelope, subject?.repositoryId === repository.id ? [subject] : [], deliveryId);
    }
    case "check_suite": {
      if (action !== "rerequested") return [];
      const pulls = CheckSuiteEvent.parse(payload).check_suite.pull_requests;
      const own = pulls.filter(({ base }) => base.repo.id === repository.id);
      const subjects = own.map(({ number }) => pullSubject(repository.id, number));
      return ofRerun(envelope, subjects, deliveryId);
    }
    case "merge_group": {
      const { head_sha: head, base_ref: baseRef, head_ref: headRef } = GroupEvent.parse(payload).merge_group;
      return [
        { kind: "announced", announcements: GroupAnnounced.parse(payload) },
        { kind: "wake", subject: { kind: "merge-queue", repositoryId: repository.id, head, baseRef, headRef } },
      ];
    }
  }
}

export function readEvent(
  name: EventName,
  deliveryId: string,
  payload: unknown,
  takesAtlantisCommands: (repository: Repository) => boolean = () => false,
): { repository: Repository; effects: WebhookEffect[] } {
  const envelope = Envelope.parse(payload);
  const { id, owner, name: repositoryName } = envelope.repository;
  const repository = { id, installationId: envelope.installation.id, owner: owner.login, name: repositoryName };
  return { repository, effects: effectsOf(name, deliveryId, envelope, payload, takesAtlantisCommands(repository)) };
}
