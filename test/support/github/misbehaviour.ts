import { createHash } from "node:crypto";
import type { Token } from "../../../src/demo/github/credentials.ts";
import type { Webhook } from "../../../src/demo/github/webhooks.ts";
import type { Fault, FaultRequest } from "./faults.ts";

/**
 * Why a new token does not work yet. Both are only reported. An "unknown" one gets 401 [R octokit/auth-app.js#65]. An
 * "ungranted" one is found without its permissions: 403 from the API [R octokit/auth-app.js#589], and 404 from git
 * [R fabro-sh/fabro#667, akuity/kargo#5610]. That LFS answers as git does is [unverified].
 */
export type EarlyRefusal = "unknown" | "ungranted";

/**
 * Nobody waits for a late delivery or a later repeat, so other webhooks overtake them. Deliveries can be minutes late
 * and out of order [D troubleshooting-webhooks]. A redelivery keeps its guid [D best-practices-for-using-webhooks].
 * That GitHub repeats one unasked is [unverified].
 */
export type DeliveryPlan =
  | "deliver"
  | "drop"
  | "twice"
  | "hold"
  | { readonly lateMs: number }
  | { readonly againAfterMs: number };

/**
 * How often a seeded stand-in does each thing, and for how many milliseconds at most. The figures are no measurement of
 * GitHub: they are large enough to find faults, and small enough to keep the tests quick.
 */
const SEEDED = {
  lag: { share: 0.5, longest: 400 },
  tokenDelay: { share: 0.25, longest: 300 },
  late: { share: 0.08, longest: 300 },
  repeated: { share: 0.08, longest: 600 },
  badGateway: 0.015,
  cut: 0.015,
  landsThenFails: 0.025,
  ungranted: 0.5,
  unattributed: 0.5,
};

/** What a test sets by hand. Each goes before what the seed would do. */
export interface MisbehaviourControls {
  /**
   * How many milliseconds a read is behind: REST, GraphQL and git alike. It hides only the changes that are made after
   * it is set, and setting another value brings every replica up to date.
   */
  lag: number | ((request: FaultRequest) => number) | undefined;
  /** Whether roles and branch protection lag too. */
  settingsLag: boolean;
  /** For how many milliseconds each new installation token is refused by the API, git and LFS. */
  tokenDelay: number | undefined;
  /** How it is refused during `tokenDelay`. */
  tokenRefusal: EarlyRefusal;
  fault: ((request: FaultRequest) => Fault | undefined) | undefined;
  /** Asked once for each webhook: not again when it is released or redelivered. "deliver" leaves it to the seed. */
  delivery: (webhook: Webhook) => DeliveryPlan;
  /**
   * Whether the App's new comments have `performed_via_github_app`. The schema allows null [API issue-comment]. That
   * GitHub sends null for an App's own comment is [unverified].
   */
  attributesComments: boolean | undefined;
}

export const NO_MISBEHAVIOUR: Readonly<MisbehaviourControls> = {
  lag: undefined,
  settingsLag: false,
  tokenDelay: undefined,
  tokenRefusal: "unknown",
  fault: undefined,
  delivery: () => "deliver",
  attributesComments: undefined,
};

interface EarlyLife {
  readonly until: number;
  readonly refusal: EarlyRefusal;
}

export interface Mishap {
  /** Real milliseconds. */
  readonly at: number;
  /** A method and a path, or a webhook's event and action. */
  readonly subject: string;
  readonly what: string;
}

/** Decides what goes wrong: by the test's controls first, then by the seed, if there is one. */
export class Misbehaviour {
  readonly controls: MisbehaviourControls;
  readonly mishaps: Mishap[] = [];
  /** By secret: the tokens that do not work yet. */
  readonly #early = new Map<string, EarlyLife>();
  #dice: Dice | undefined;

  constructor(controls: MisbehaviourControls) {
    this.controls = controls;
  }

  seed(seed: string | false): void {
    this.#dice = seed === false ? undefined : new Dice(seed);
  }

  /** Whatever decides the lag at present. Undefined while nothing lags. */
  get lagSource(): unknown {
    return this.controls.lag ?? this.#dice;
  }

  get longestSeededLag(): number {
    return this.#dice && this.controls.lag === undefined ? SEEDED.lag.longest : 0;
  }

  lagOf(request: FaultRequest): number {
    const { lag } = this.controls;
    if (lag !== undefined) return typeof lag === "number" ? lag : lag(request);
    if (request.byPerson) return 0;
    return this.#dice?.milliseconds(`lag ${request.route}`, SEEDED.lag) ?? 0;
  }

  tokenMinted(secret: string, narrowed: boolean): void {
    const early = this.#earlyLife(narrowed);
    if (early) this.#early.set(secret, early);
  }

  earlyRefusal(token: Token | undefined, request: Pick<FaultRequest, "method" | "path">): EarlyRefusal | undefined {
    const early = token && this.#early.get(token.secret);
    if (!early || early.until <= Date.now()) return undefined;
    this.note(request, `the token is too new: ${early.refusal}`);
    return early.refusal;
  }

  faultOf(request: FaultRequest, kind: "read" | "write"): Fault | undefined {
    const fault = this.controls.fault?.(request) ?? (request.byPerson ? undefined : this.#seededFault(request, kind));
    if (fault) this.note(request, `fault ${JSON.stringify(fault)}`);
    return fault;
  }

  deliveryOf(webhook: Webhook): DeliveryPlan {
    const subject = [webhook.event, webhook.action].filter(Boolean).join(".");
    const chosen = this.controls.delivery(webhook);
    const plan = chosen === "deliver" ? this.#seededDelivery(subject) : chosen;
    if (plan !== "deliver") this.mishaps.push({ at: Date.now(), subject, what: `delivery ${JSON.stringify(plan)}` });
    return plan;
  }

  attributesComment(): boolean {
    return this.controls.attributesComments ?? (this.#dice?.roll("attribution") ?? 1) >= SEEDED.unattributed;
  }

  note({ method, path }: Pick<FaultRequest, "method" | "path">, what: string): void {
    this.mishaps.push({ at: Date.now(), subject: `${method} ${path}`, what });
  }

  /** The seed leaves only a narrowed token without its permissions, as the report has it. */
  #earlyLife(narrowed: boolean): EarlyLife | undefined {
    const { tokenDelay, tokenRefusal } = this.controls;
    if (tokenDelay !== undefined) return { until: Date.now() + tokenDelay, refusal: tokenRefusal };
    const delay = this.#dice?.milliseconds(`token ${narrowed}`, SEEDED.tokenDelay) ?? 0;
    if (delay === 0) return undefined;
    const ungranted = narrowed && (this.#dice?.roll("token refusal") ?? 1) < SEEDED.ungranted;
    return { until: Date.now() + delay, refusal: ungranted ? "ungranted" : "unknown" };
  }

  #seededFault({ method, route }: FaultRequest, kind: "read" | "write"): Fault | undefined {
    const roll = this.#dice?.roll(`fault ${method} ${route}`) ?? 1;
    if (roll < SEEDED.badGateway) return { status: 502 };
    if (roll < SEEDED.badGateway + SEEDED.cut) return { cut: true };
    const lands = kind === "write" && roll < SEEDED.badGateway + SEEDED.cut + SEEDED.landsThenFails;
    return lands ? { status: 502, afterEffect: true } : undefined;
  }

  #seededDelivery(subject: string): DeliveryPlan {
    const late = this.#dice?.milliseconds(`late ${subject}`, SEEDED.late) ?? 0;
    // It comes after the replicas have caught up, so that the webhooks of the person's next action can overtake it.
    if (late > 0) return { lateMs: SEEDED.lag.longest + late };
    const again = this.#dice?.milliseconds(`repeated ${subject}`, SEEDED.repeated) ?? 0;
    return again > 0 ? { againAfterMs: again } : "deliver";
  }
}

/** Each topic has its own sequence, so requests that race each other still get the same rolls in every run. */
class Dice {
  readonly #seed: string;
  readonly #rolls = new Map<string, number>();

  constructor(seed: string) {
    this.#seed = seed;
  }

  /** From 0 up to, but not including, 1. */
  roll(topic: string): number {
    const count = (this.#rolls.get(topic) ?? 0) + 1;
    this.#rolls.set(topic, count);
    return createHash("sha256").update(`${this.#seed}\0${topic}\0${count}`).digest().readUInt32BE() / 2 ** 32;
  }

  /** Zero, except in `share` of the rolls. */
  milliseconds(topic: string, { share, longest }: { share: number; longest: number }): number {
    const roll = this.roll(topic);
    return roll < share ? Math.ceil((1 - roll / share) * longest) : 0;
  }
}
