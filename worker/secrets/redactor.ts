import type { Change, PlanSummary } from "../../src/domain/plans/changes.ts";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import { Finder } from "./finder.ts";
import { formsOf } from "./forms.ts";
import { caseless } from "./letter-case.ts";
import { readingsOf } from "./decodings.ts";

export const REDACTED = "[redacted]";

/** In the text as it stands, a token of any length ends where its characters do. */
const TOKEN = /gh[pousr]_[A-Za-z\d]{20}\w*|ghs_\d{1,20}_[\w.-]{20}[\w.-]*|github_pat_\w{20}\w*/g;
/** In a reading the next word follows at once, so only the usual lengths say where a token ends. */
const TOKEN_IN_A_READING = new RegExp(
  [
    /ghr_[A-Za-z\d]{76}|gh[pousr]_[A-Za-z\d]{36}/,
    /ghs_\d{1,20}_[\w-]{10,200}\.[\w-]{10,2000}\.[\w-]{1,86}/,
    /github_pat_[A-Za-z\d]{22}_[A-Za-z\d]{59}/,
    /v1\.[\da-f]{40}/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);
/** What more text could make a token of, or a longer one. */
const UNFINISHED_TOKEN =
  /(?:gh[pour]_[A-Za-z\d]{0,75}|ghs_(?:[A-Za-z\d]{0,35}|\d{1,20}_[\w.-]{0,2300})|github_pat_\w{0,81}|v1\.[\da-f]{0,39})$/;
const UNFINISHED_ESCAPE = /(?:%[\da-fA-F]?|\\{1,8}(?:u[\da-fA-F]{0,3}|U[\da-fA-F]{0,7}|x[\da-fA-F]?)?)$/;

/** Hides one run's secrets, and any GitHub token. It stops accidents: code that holds a secret can disguise it. */
export class Redactor {
  readonly #forms = new Set<string>();
  readonly #values = new Set<string>();
  #finder: Finder | undefined;

  /** As they were added, with those that are too short to hide in a text. */
  get values(): ReadonlySet<string> {
    return this.#values;
  }

  add(...values: string[]): void {
    for (const value of values) this.#values.add(value);
    for (const form of values.flatMap(formsOf)) this.#forms.add(form);
    this.#finder = undefined;
  }

  /** Another that hides these too. One after the other, each would break up a value that holds one of its own. */
  with(values: readonly string[]): Redactor {
    const both = new Redactor();
    for (const form of [...this.#forms, ...values.flatMap(formsOf)]) both.#forms.add(form);
    return both;
  }

  /** Every line break stays, even inside a secret. */
  redact(text: string): string {
    const hidden = this.#hidden(text);
    let [result, shownFrom] = ["", 0];
    for (let start = hidden.indexOf(1); start !== -1; start = hidden.indexOf(1, shownFrom)) {
      const end = hidden.indexOf(0, start);
      result += text.slice(shownFrom, start) + text.slice(start, end).replace(/[^\n]+/g, REDACTED);
      shownFrom = end;
    }
    return result + text.slice(shownFrom);
  }

  /** Where a secret may have begun that the text ends too soon to show. Its length, if none has. */
  settledLength(text: string): number {
    const finder = (this.#finder ??= new Finder(this.#forms));
    let length = text.length;
    for (const { text: read, starts } of readingsOf(text)) {
      const whole = read.replace(UNFINISHED_ESCAPE, "");
      const ends = [read, whole].map((part) => part.length - finder.unfinished(caseless(part)));
      const start = Math.min(...ends, UNFINISHED_TOKEN.exec(whole)?.index ?? read.length);
      if (start < read.length) length = Math.min(length, starts[start] ?? 0);
    }
    return length;
  }

  /** Ids, digests and versions bind a plan and stay as they are. So does a discovery, which is given no secret. */
  redactOutcome(outcome: Outcome): Outcome {
    switch (outcome.kind) {
      case "read":
        return { ...outcome, outputs: this.#names(outcome.outputs) };
      case "lacks-outputs":
        return { ...outcome, dependencies: this.#each(outcome.dependencies) };
      case "planned":
        return {
          ...outcome,
          summary: this.#summary(outcome.summary),
          changes: { ...outcome.changes, listed: outcome.changes.listed.map((change) => this.#change(change)) },
        };
      case "applied": {
        // Other stacks may read an output, and one with a mark in it would be a wrong value rather than a missing one.
        const clean = Object.entries(outcome.outputs).filter(
          ([name, { type, value }]) => !this.#hidden(JSON.stringify([name, type, value])).includes(1),
        );
        return { ...outcome, outputs: Object.fromEntries(clean) };
      }
      case "failed":
      case "apply-failed":
        return { ...outcome, problems: outcome.problems.map((problem) => this.#problem(problem)) };
      case "retry":
      case "plan-unusable":
      case "apply-unknown":
        return { ...outcome, problem: this.#problem(outcome.problem) };
      default:
        return outcome;
    }
  }

  /** A 1 for each character to hide, and a last 0. */
  #hidden(text: string): Uint8Array {
    const finder = (this.#finder ??= new Finder(this.#forms));
    const hidden = new Uint8Array(text.length + 1);
    for (const [start, end] of matches(text, TOKEN)) hidden.fill(1, start, end);
    for (const reading of readingsOf(text)) {
      const found = finder.find(caseless(reading.text));
      for (const [start, end] of [...found, ...matches(reading.text, TOKEN_IN_A_READING)]) {
        hidden.fill(1, reading.starts[start], reading.ends[end - 1]);
      }
    }
    return hidden;
  }

  #each(texts: readonly string[]): string[] {
    return texts.map((text) => this.redact(text));
  }

  #names<T>(byName: Readonly<Record<string, T>>): Record<string, T> {
    return Object.fromEntries(Object.entries(byName).map(([name, value]) => [this.redact(name), value]));
  }

  #summary({ unknownActions, mocked, skipped, outputs, ...summary }: PlanSummary): PlanSummary {
    return {
      ...summary,
      unknownActions: this.#each(unknownActions),
      mocked: this.#each(mocked),
      ...(skipped !== undefined && { skipped: this.redact(skipped) }),
      outputs: {
        present: this.#each(outputs.present),
        changed: this.#each(outputs.changed),
        sensitive: this.#each(outputs.sensitive),
        known: this.#names(outputs.known),
      },
    };
  }

  #change(change: Change): Change {
    return {
      action: change.action,
      address: this.redact(change.address),
      attributes: this.#each(change.attributes),
      forcedBy: this.#each(change.forcedBy),
      remarks: this.#each(change.remarks),
    };
  }

  /** A place with a secret in its name is left out, since no such file could be annotated. */
  #problem({ summary, remedy, ...place }: Problem): Problem {
    const shown = place.file === undefined || this.redact(place.file) === place.file;
    return { summary: this.redact(summary), remedy: this.redact(remedy), ...(shown ? place : {}) };
  }
}

function matches(text: string, pattern: RegExp): [start: number, end: number][] {
  return Array.from(text.matchAll(pattern), (match) => [match.index, match.index + match[0].length]);
}
