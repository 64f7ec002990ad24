import { code, shorten } from "../../domain/text/text.ts";
import { parseJson } from "../json.ts";
import { Head, Link, ORIGIN, sha256, type ChainKeys, type Position } from "./chain.ts";

const MAX_FAULTS = 20;

/** `line` counts as an export does, from the head at 1. */
export interface Fault {
  line: number;
  summary: string;
}

export interface Expectations {
  repositoryId?: number | undefined;
  /** A head that someone wrote down earlier, which the log must still pass through. */
  noted?: Position | undefined;
}

/** `signed` is false when its key is retired. Such an entry can be trusted only in a log without faults. */
export interface CheckedLink extends Link {
  hash: string;
  signed: boolean;
}

function missing(from: number, to: number): string {
  return from === to ? `Entry ${from} is missing` : `Entries ${from} to ${to} are missing`;
}

/** Verifies one log, a line at a time. It goes on after a fault, so that one does not hide the next. */
export class ChainCheck {
  readonly faults: Fault[] = [];
  /** Undefined when it does not verify, and for a log that has never had an entry. */
  readonly head: Head | undefined;
  entries = 0;
  readonly #keys: ChainKeys;
  readonly #noted: Position | undefined;
  readonly #headless: boolean;
  #line = 1;
  #notedHash: string | undefined;
  /** The entry that the next must follow. Its hash is unknown when it was altered. */
  #previous: { seq: number; hash?: string } | undefined;

  constructor(keys: ChainKeys, headLine: string | null, { repositoryId, noted }: Expectations = {}) {
    this.#keys = keys;
    this.#noted = noted;
    this.#headless = headLine === null;
    this.head = headLine === null ? undefined : this.#open(headLine, repositoryId);
    if (this.head !== undefined) this.#reach(this.head.trimmed);
    if (noted?.seq === ORIGIN.seq) this.#notedHash = ORIGIN.hash;
  }

  /** Gives the entry, unless it is altered or out of place. */
  add(line: string): CheckedLink | undefined {
    if (this.#headless && this.#line === 1) this.#fault("The log's head is missing, so its ends cannot be checked.");
    this.#line += 1;
    const link = parseJson(Link, line);
    const previous = this.#previous;
    const place = previous === undefined || previous.seq === 0 ? "at the start" : `after entry ${previous.seq}`;
    if (link === undefined) return this.#fault(`What stands ${place} is not an audit entry.`);
    const { seq } = link;
    const expected = previous === undefined ? seq : previous.seq + 1;
    const signature = this.#keys.check(line, link.key);
    if (signature === "invalid") {
      if (seq === expected) this.#previous = { seq };
      return this.#fault(`Entry ${seq}, ${place}, was altered or forged.`);
    }
    if (link.repositoryId !== (this.head ?? link).repositoryId)
      return this.#fault(`Entry ${seq}, ${place}, is from another repository's log.`);
    if (seq < expected) return this.#fault(`Entry ${seq} is repeated or out of order: it stands ${place}.`);
    if (seq > (this.head?.last.seq ?? seq)) return this.#fault(`Entry ${seq} is past the end that the head names.`);
    if (seq > expected) this.#fault(`${missing(expected, seq - 1)} ${place}.`);
    else if (link.prev !== (previous?.hash ?? link.prev))
      this.#fault(`Entry ${seq} does not follow from entry ${seq - 1}: one of them was altered or replaced.`);
    if (link.kind === "log-broken")
      this.#fault(`Before entry ${seq}, a server found the head missing, altered or under a key that it lacked.`);
    const hash = sha256(line);
    this.#reach({ seq, hash });
    this.entries += 1;
    return { ...link, hash, signed: signature === "valid" };
  }

  /** For an empty line of a file. */
  skip(): void {
    this.#line += 1;
  }

  finish(): Fault[] {
    const [last, previous, noted] = [this.head?.last, this.#previous, this.#noted];
    if (last !== undefined && previous !== undefined) {
      if (previous.seq < last.seq) this.#fault(`${missing(previous.seq + 1, last.seq)} at the end.`);
      else if (last.hash !== (previous.hash ?? last.hash))
        this.#fault(`Entry ${last.seq} is not the last entry that the head names: it was altered or replaced.`);
    }
    if (noted !== undefined && noted.hash !== this.#notedHash) {
      this.#fault(
        noted.seq < (this.head?.trimmed.seq ?? 0)
          ? `Retention has removed entry ${noted.seq}, so the noted head cannot be checked. Use a newer one.`
          : `The log lacks the noted head, entry ${noted.seq}: it was cut short, wiped, rolled back or rewritten.`,
      );
    }
    return this.faults;
  }

  #open(line: string, repositoryId: number | undefined): Head | undefined {
    const head = parseJson(Head, line);
    if (head === undefined) return this.#fault("The log does not begin with a head that this release reads.");
    const signature = this.#keys.check(line, head.key);
    if (signature === "invalid") return this.#fault("The log's head was altered or forged.");
    if (signature === "unknown-key")
      return this.#fault(
        `No key in PLANLOCK_KEY signed the log's head, which names key ${code(shorten(head.key, 20))}.`,
      );
    return head.repositoryId === (repositoryId ?? head.repositoryId)
      ? head
      : this.#fault("The log's head is that of another repository.");
  }

  #reach(position: Position): void {
    this.#previous = position;
    if (position.seq === this.#noted?.seq) this.#notedHash = position.hash;
  }

  #fault(summary: string): undefined {
    if (this.faults.length < MAX_FAULTS) this.faults.push({ line: this.#line, summary });
    else if (this.faults.length === MAX_FAULTS)
      this.faults.push({ line: this.#line, summary: "Further faults are not listed." });
    return undefined;
  }
}
