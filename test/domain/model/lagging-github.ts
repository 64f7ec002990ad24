import { World } from "./world.ts";

/** Announcements are promised only against a lag of under a minute. */
export const MAX_LAG_MS = 50_000;

const CONCLUSIONS = { passed: "success", failed: "failure" };
const iso = (time) => new Date(time).toISOString();

/** What a webhook can tell of each thing that is read. */
const GIST = {
  pull: ({ state, draft, head, baseRef }) => [state, draft, head, baseRef].join(),
  head: (sha) => sha,
  reviews: (reviews) => reviews.map(({ id, verdict }) => `${id} ${verdict}`).join(),
  tip: (sha) => sha,
  check: (result) => result?.state === "passed",
};

/** One thing that can be read, at each moment that it changed. */
class Timeline {
  moments: any[] = [];

  constructor(kind) {
    this.kind = kind;
  }

  get newest() {
    return this.moments.length - 1;
  }

  /**
   * The one case that cannot be told from ordinary pushes: a branch went back to an earlier commit, and a webhook of
   * that second is missing.
   */
  hidesReturn() {
    const isMissing = (second) => this.moments.some(({ at, awaited }) => at === second && awaited);
    return this.moments.some(({ at, returns }) => returns && isMissing(at));
  }

  story() {
    return this.moments.map(
      ({ at, value, awaited }) => `${at}: ${GIST[this.kind](value)}${awaited ? " (no webhook)" : ""}`,
    );
  }

  /** The first moment, from `floor` on, that nobody can tell from `value`. It is -1 when the value is older. */
  match(value, floor) {
    const gist = GIST[this.kind](value);
    return this.moments.findIndex((moment, index) => index >= floor && GIST[this.kind](moment.value) === gist);
  }
}

/**
 * A GitHub with a past. Each read comes from a moment of its own, and each webhook comes at once, late, twice or never.
 * A webhook's `proves` are the moments that it gives away.
 */
export class LaggingGitHub extends World {
  lags = true;
  /** Once it is calm, reads are fresh and webhooks prompt. */
  calm = false;
  timelines = new Map();
  late = [];
  pushedAt = 0;
  receive = (_webhook) => {};

  /** `pick` is its own, so that the same events can be played with lag and without. */
  constructor(setting, resources, pick) {
    super(setting, resources);
    this.pick = pick;
    for (const [ref, sha] of Object.entries(this.tips)) this.record("tip", ref, sha);
  }

  timeline(kind, of) {
    const key = `${kind} ${of}`;
    if (!this.timelines.has(key)) this.timelines.set(key, new Timeline(kind));
    return this.timelines.get(key);
  }

  record(kind, of, value, returns = false) {
    const timeline = this.timeline(kind, of);
    timeline.moments.push({ at: this.now, value, returns });
    return [timeline, timeline.newest];
  }

  read(kind, of) {
    const { moments } = this.timeline(kind, of);
    const possible = moments.filter((_, index) => (moments[index + 1]?.at ?? Infinity) > this.now - MAX_LAG_MS);
    const fresh = moments.at(-1);
    return (this.calm ? fresh : this.pick([fresh, fresh, fresh, possible.at(-2) ?? fresh, this.pick(possible)])).value;
  }

  send(webhook) {
    const [[timeline, index]] = webhook.proves;
    webhook.moment = Object.assign(timeline.moments[index], { awaited: true });
    const fate = this.calm ? "prompt" : this.pick(["prompt", "prompt", "prompt", "twice", "late", "late", "lost"]);
    if (fate === "prompt" || fate === "twice") this.receive(webhook, fate);
    if (fate === "late" || fate === "twice") this.late.push(webhook);
  }

  deliverLate() {
    if (this.late.length === 0) return;
    const webhook = this.pick(this.late);
    this.late = this.late.filter((other) => other !== webhook);
    // GitHub may build a payload late, with the time of the repository's latest push.
    if (webhook.name === "push" && webhook.moment.awaited && this.pick([true, false, false]))
      webhook.payload.repository.pushed_at = this.pushedAt;
    this.receive(webhook, "late");
  }

  sendPush(ref, before, after, forced, proof) {
    this.pushedAt = this.githubTime / 1000;
    const payload = { ref: `refs/heads/${ref}`, before, after, forced, repository: { pushed_at: this.pushedAt } };
    this.send({ name: "push", payload, proves: [proof] });
  }

  moveTip(ref, sha) {
    const before = this.tips[ref];
    super.moveTip(ref, sha);
    const forced = !this.descends(sha, before);
    this.sendPush(ref, before, sha, forced, this.record("tip", ref, sha, forced));
  }

  edit(pull, fields) {
    const before = { ...pull };
    super.edit(pull, fields);
    const { number, state, draft, head, baseRef, merge, updatedAt } = pull;
    const forced = head !== before.head && pull.heads.indexOf(head) < pull.heads.length - 1;
    // A pull request has a clock of its own, which orders all but the pushes of one second.
    const crowded = this.timeline("head", number).moments.at(-2)?.at === this.now;
    const proves = [this.record("pull", number, { ...pull }, forced && crowded)];
    if (before.head === undefined) this.record("reviews", number, []);
    if (this.timeline("check", head).newest < 0) this.record("check", head, undefined);
    const pushed = head !== before.head && this.record("head", number, head, forced);
    if (pushed && before.head !== undefined && !pull.fork)
      this.sendPush(`pull-${number}`, before.head, head, forced, pushed);
    if (GIST.pull(before) === GIST.pull(pull)) return;
    if (merge !== null) proves.push([this.timeline("tip", baseRef), this.timeline("tip", baseRef).newest]);
    const pull_request = {
      state: state === "open" ? "open" : "closed",
      draft,
      updated_at: iso(updatedAt),
      merged_at: merge && iso(merge.at),
      merge_commit_sha: merge?.commit,
      head: { sha: head },
      base: { ref: baseRef },
    };
    this.send({
      name: "pull_request",
      pull,
      payload: { ...(pushed && { before: before.head }), pull_request },
      proves,
    });
  }

  report(sha, result) {
    super.report(sha, result);
    const { id, name, appId, state } = result;
    const [status, conclusion] = state === "pending" ? ["queued", null] : ["completed", CONCLUSIONS[state]];
    const check_run = { id, name, app: { id: appId }, head_sha: sha, status, conclusion };
    const payload = { action: state === "pending" ? "created" : "completed", check_run };
    this.send({ name: "check_run", payload, proves: [this.record("check", sha, result)] });
  }

  editReviews(pull, reviews) {
    const verdicts = new Map(pull.reviews.map(({ id, verdict }) => [id, verdict]));
    super.editReviews(pull, reviews);
    const proves = [this.record("reviews", pull.number, reviews)];
    for (const { id, login, verdict } of reviews.filter((each) => each.verdict !== verdicts.get(each.id))) {
      const review = { id, state: verdict.replace("-", "_"), user: { login } };
      const action = verdict === "dismissed" ? "dismissed" : "submitted";
      this.send({ name: "pull_request_review", pull, payload: { action, review }, proves });
    }
  }
}
