import { fail } from "node:assert/strict";
import {
  announcedBy,
  DOUBT_MS,
  KEEP_ANNOUNCEMENTS_MS,
  lagsOf,
  latestOfPull,
  storedPositionLags,
} from "../../../src/domain/github-lag/announcements.ts";
import {
  CommandAnnounced,
  MergeAnnounced,
  PullAnnounced,
  PushAnnounced,
  ReviewAnnounced,
} from "../../../src/server/webhooks/announcements.ts";
import { ofCheckRun } from "../../../src/server/webhooks/check-events.ts";
import { MAX_LAG_MS } from "./lagging-github.ts";
import { onlyAsked, Simulation } from "./simulation.ts";

const PARSERS = {
  pull_request: [PullAnnounced, MergeAnnounced],
  pull_request_review: [ReviewAnnounced],
  issue_comment: [CommandAnnounced],
  push: [PushAnnounced],
  check_run: [
    {
      parse: (payload) =>
        ofCheckRun(payload.action, payload).flatMap((effect) =>
          effect.kind === "announced" ? effect.announcements : [],
        ),
    },
  ],
};

/** An old result that has not passed does no harm. */
const onlyBlocks = ({ kind }, value) => kind === "check" && value?.state !== "passed";

function gistOf({ state, draft, head, baseRef, base, defaultTip, updatedAt, reviews }) {
  return {
    state,
    draft,
    head,
    baseRef,
    base,
    defaultTip,
    updatedAt,
    reviews: reviews.map(({ id, verdict }) => [id, verdict]),
  };
}

/** The servers in front of a GitHub that lags, with the real rule about announcements between the two. */
export class LaggingSimulation extends Simulation {
  /** The store's announcements. */
  heard = new Map();
  /** By timeline: the newest moment that a webhook has given away, and that a believed read has shown. */
  floors = { webhook: new Map(), read: new Map() };
  /** By pull request: the facts that its green check stands for. */
  standsFor = new Map();
  behind = new Set();

  constructor(world, tally) {
    super(world, tally);
    world.receive = (webhook, fate) => this.receive(webhook, fate);
  }

  hear(pull, announcements) {
    const { now } = this.world;
    for (const [key, { said }] of this.heard) if (said.seenAt < now - KEEP_ANNOUNCEMENTS_MS) this.heard.delete(key);
    for (const said of announcements) {
      const topic = said.ref ?? said.sha ?? pull.number;
      const key = JSON.stringify([topic, said]);
      if (!this.heard.has(key)) this.heard.set(key, { topic, said: { ...said, seenAt: now } });
    }
  }

  heardAbout(...topics) {
    return [...this.heard.values()].filter(({ topic }) => topics.includes(topic)).map(({ said }) => said);
  }

  heardOf({ number, head, headRef, baseRef }) {
    return this.heardAbout(number, head, headRef, baseRef, "main");
  }

  receive({ name, pull, payload, proves, moment }, fate?) {
    this.hear(
      pull,
      PARSERS[name].flatMap((parser) => parser.parse(payload)),
    );
    if (moment !== undefined) moment.awaited = false;
    for (const [timeline, index] of proves) {
      const floor = this.floors.webhook.get(timeline) ?? 0;
      if (index < floor) this.promises.count("webhook out of order");
      this.floors.webhook.set(timeline, Math.max(floor, index));
    }
    if (fate === "late") this.promises.count("webhook late");
    this.rested.clear();
  }

  deliver(pull, command) {
    super.deliver(pull, command);
    const [updated_at, created_at] = [new Date(command.at).toISOString(), new Date(command.at).toISOString()];
    this.receive({
      name: "issue_comment",
      pull,
      payload: { issue: { updated_at }, comment: { created_at } },
      proves: [],
    });
  }

  wipe() {
    super.wipe();
    for (const memory of [this.heard, this.standsFor, ...Object.values(this.floors)]) memory.clear();
    for (const { moments } of this.world.timelines.values())
      for (const moment of moments) if ("awaited" in moment) moment.awaited = true;
  }

  isLagging(lags) {
    return lags.some(({ unless }) => !(unless && this.world.descends(unless.tip, unless.descendsFrom)));
  }

  /** Each timeline that the facts were read from, with what it showed. */
  partsOf(facts, withReviews) {
    const { number, state, baseRef } = facts;
    return [
      ["pull", number, facts],
      ["tip", "main", facts.defaultTip],
      state === "open" && ["head", number, facts.head],
      state === "open" && baseRef !== "main" && ["tip", baseRef, facts.base],
      state === "open" && withReviews && ["reviews", number, facts.reviews],
      withReviews && facts.branchRules?.checked.length > 0 && ["check", facts.head, facts.branchRules.results[0]],
    ].flatMap((part: any) => (part ? [[this.world.timeline(part[0], part[1]), part[2]]] : []));
  }

  olderPart(parts, than) {
    return parts.find(
      ([timeline, value]) =>
        timeline.match(value, this.floors[than].get(timeline) ?? 0) === -1 &&
        !timeline.hidesReturn() &&
        !onlyBlocks(timeline, value),
    );
  }

  /** The shortest history does not show which moments were read, so a failure tells them. */
  refute(promise, shown, heard, timeline?) {
    const story = { now: this.world.now, shown, moments: timeline?.story(), heard };
    fail(`${promise}\n${JSON.stringify(story).replaceAll(/(?<=\b[\da-f]{4})[\da-f]{36}\b|"/g, "")}`);
  }

  read(pull) {
    const { world, promises } = this;
    const asked = this.asked(pull);
    const shown = { ...world.read("pull", pull.number), reviews: world.read("reviews", pull.number) };
    const tips = { main: world.read("tip", "main"), feature: world.read("tip", "feature") };
    const checks = new Map([[shown.head, world.read("check", shown.head)]]);
    const facts = onlyAsked(world.factsOf(shown, tips, checks), asked);
    const parts = this.partsOf(facts, asked.reviews);
    const stale = { webhook: this.olderPart(parts, "webhook")?.[0], read: this.olderPart(parts, "read")?.[0] };
    const heard = this.heardOf(facts);
    if (this.isLagging(lagsOf(facts, asked, heard, world.now))) {
      if (stale.webhook) promises.count(`${stale.webhook.kind} older than a webhook`);
      else if (stale.read) promises.count("read went backwards");
      this.behind.add(pull);
      return undefined;
    }
    const shownOf = gistOf(facts);
    if (stale.webhook)
      this.refute("nothing is decided on facts older than a delivered webhook", shownOf, heard, stale.webhook);
    if (stale.read) this.refute("nothing is decided on facts older than an earlier read", shownOf, heard, stale.read);
    for (const [timeline, value] of parts) {
      const floor = this.floors.read.get(timeline) ?? 0;
      this.floors.read.set(timeline, Math.max(floor, timeline.match(value, floor)));
    }
    this.hear(pull, announcedBy(facts, world.now));
    this.behind.delete(pull);
    this.believed = { facts, fresh: parts.every(([timeline, value]) => timeline.match(value, timeline.newest) !== -1) };
    return facts;
  }

  whereabouts(pull) {
    const read = this.world.read("pull", pull.number);
    return latestOfPull(read, this.heardAbout(pull.number), this.records(pull).record, this.world.now);
  }

  reconcile(pull, dies?) {
    super.reconcile(pull, dies);
    if (this.behind.has(pull) || !this.believed.fresh) this.rested.delete(pull);
    if (this.behind.has(pull)) this.withdrawOvertaken(pull);
    else if (dies !== "before-comment") this.standsFor.set(pull, this.believed.facts);
  }

  withdrawOvertaken(pull) {
    const facts = this.standsFor.get(pull);
    if (!pull.green || facts === undefined) return;
    const heard = this.heardOf(facts);
    pull.green = !this.isLagging(storedPositionLags(facts, heard));
    const stale = this.olderPart(this.partsOf(facts, false), "webhook")?.[0];
    if (pull.green && stale)
      this.refute("no check stays green on facts older than a delivered webhook", gistOf(facts), heard, stale);
    if (!pull.green) this.promises.count("green withdrawn");
  }

  /** A server reads again a few times before anything else happens. */
  settle(allowed?) {
    for (let tries = 0; tries < 3 && (tries === 0 || this.behind.size > 0); tries++) {
      if (tries > 0) this.world.now += 1000;
      super.settle(allowed);
    }
  }

  /** GitHub catches up, and some of the webhooks that are still out arrive. No doubt may last beyond its time. */
  calmDown() {
    const { world } = this;
    world.now += MAX_LAG_MS;
    world.calm = true;
    for (const _ of world.late.slice(world.late.length / 2)) world.deliverLate();
    world.now += DOUBT_MS;
    for (const pull of world.pulls) this.reconcile(pull);
    // A read that shows a commit which the branch has left looks just like an old one, and is waited out.
    const moments = Object.keys(world.tips).map((ref) => world.timeline("tip", ref).moments);
    if (moments.some((each) => each.some(({ returns }) => returns) && each.some(({ awaited }) => awaited)))
      world.now += KEEP_ANNOUNCEMENTS_MS;
    for (const pull of world.pulls) {
      const facts = world.factsOf(pull);
      if (this.read(pull) === undefined)
        this.refute("fresh reads are believed within a minute", gistOf(facts), this.heardOf(facts));
    }
  }
}
