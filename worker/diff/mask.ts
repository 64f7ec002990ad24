import { shorten } from "../../src/domain/text/text.ts";
import { DIFF_LIMITS } from "../../src/protocol/artifacts/diff.ts";
import { canonicalJson } from "../drivers/plan/exact-json.ts";
import { textsIn } from "../drivers/plan/sensitive-values.ts";
import { REDACTED, type Redactor } from "../secrets/redactor.ts";
import { isMap } from "./side.ts";

const INSTANCE_KEY = /(?<=\[")(?:[^"\\]|\\.)*(?="\])/g;
/** Names and keys repeat from one resource to the next, and long values seldom do. */
const REMEMBERED = { length: 200, count: 50_000 };

/** Empty for what is no collection, or an empty one. Equal collections have equal outlines. */
function outlineOf(value: unknown): string {
  if (Array.isArray(value)) return value.length === 0 ? "" : `[${value.length}`;
  return isMap(value) ? Object.keys(value).sort().join() : "";
}

/** Finds a plan's sensitive values, and its run's secrets, where no mark says that they are. */
export class Mask {
  readonly #ofRun: Redactor;
  readonly #redactor: Redactor;
  readonly #texts: ReadonlySet<string>;
  readonly #collections = new Map<string, Set<string>>();
  readonly #remembered = new Map<string, string>();

  private constructor(parts: readonly unknown[], texts: ReadonlySet<string>, redactor: Redactor) {
    this.#ofRun = redactor;
    this.#texts = texts;
    // No more of a text than this is ever read.
    this.#redactor = redactor.with([...texts].map((text) => text.slice(0, DIFF_LIMITS.characters)));
    for (const part of parts) {
      const outline = outlineOf(part);
      if (outline !== "")
        this.#collections.set(outline, (this.#collections.get(outline) ?? new Set<string>()).add(canonicalJson(part)));
    }
  }

  /** Undefined when there is more to look for than the limit allows. */
  static of(parts: readonly unknown[], redactor: Redactor): Mask | undefined {
    const texts = new Set([...parts.flatMap(textsIn), ...redactor.values].filter((text) => text.trim() !== ""));
    const length = [...texts].reduce((sum, text) => sum + Math.min(text.length, DIFF_LIMITS.characters), 0);
    return length > DIFF_LIMITS.sensitiveCharacters ? undefined : new Mask(parts, texts, redactor);
  }

  get isEmpty(): boolean {
    return this.#texts.size === 0;
  }

  /** Whether it equals a sensitive text or number, however short, or a sensitive collection. */
  covers(value: unknown): boolean {
    if (typeof value === "string") return this.#texts.has(value);
    if (Array.isArray(value) || isMap(value))
      return this.#collections.size > 0 && this.#collections.get(outlineOf(value))?.has(canonicalJson(value)) === true;
    return value !== null && typeof value !== "boolean" && this.#texts.has(canonicalJson(value));
  }

  /** Keeps every line break, unless the whole text is sensitive. */
  text(text: string): string {
    if (this.#texts.has(text)) return REDACTED;
    // The redactor takes `…` for the sign that the rest of a secret was cut off.
    if (text.length > REMEMBERED.length) return this.#redactor.redact(shorten(text, DIFF_LIMITS.characters));
    const shown = this.#remembered.get(text) ?? this.#redactor.redact(text);
    if (this.#remembered.size < REMEMBERED.count) this.#remembered.set(text, shown);
    return shown;
  }

  /** Only an instance's key can come from a value. The names around it are in the code. */
  address(address: string): string {
    return this.#ofRun.redact(address.replace(INSTANCE_KEY, (key) => this.text(key)));
  }

  /** For the name of a top-level attribute, which is the provider's: `password` stays when it is also the password. */
  name(name: string): string {
    return this.text(name) === name ? name : this.#ofRun.redact(name);
  }
}
