import { deflateRawSync, inflateRawSync } from "node:zlib";
import { z } from "zod";
import { sign, verify, type Keyring } from "../../config/environment/keyring.ts";
import { Mark } from "../../domain/holds/marks.ts";

/** The signed record of a pull request's holds, hidden in its summary comment. */

const MARKER = /^<!-- planlock:holds:(\d+):([\w+/=]+):([0-9a-f]{64}) -->\r?$/m;
const MAX_MARKER_BYTES = 36_000;
const MAX_INFLATED_BYTES = 8 << 20;

export interface Holder {
  repositoryId: number;
  pull: number;
}

function signed({ repositoryId, pull }: Holder, payload: string): string {
  return `1:${repositoryId}:${pull}:${payload}`;
}

function pack(marks: readonly Mark[]): string {
  return deflateRawSync(JSON.stringify(marks), { level: 9 }).toString("base64");
}

/** If the marker would be too long, it leaves out names and commits. The states alone are enough to block. */
export function holdMarker(keys: Keyring, holder: Holder, marks: readonly Mark[]): string {
  const whole = pack(marks);
  const payload =
    whole.length <= MAX_MARKER_BYTES
      ? whole
      : pack(marks.map((mark) => ({ ...mark, stackId: mark.state, code: null })));
  return `<!-- planlock:holds:1:${payload}:${sign(keys, "hold-marker", signed(holder, payload))} -->`;
}

function unpack(payload: string): Mark[] | undefined {
  try {
    const json = inflateRawSync(Buffer.from(payload, "base64"), { maxOutputLength: MAX_INFLATED_BYTES });
    return z.array(Mark).parse(JSON.parse(json.toString()));
  } catch {
    return undefined;
  }
}

/**
 * A hold only ever blocks, so marks that no key vouches for, as after a lost key, are kept. They just lose what
 * could do harm: the code that a destroy would run, and any precedence over a signed mark.
 */
export function readHoldMarker(keys: Keyring, holder: Holder, comment: string): { marks: Mark[]; intact: boolean } {
  const [, version, payload, signature] = MARKER.exec(comment) ?? [];
  if (payload === undefined || signature === undefined) return { marks: [], intact: true };
  const marks = version === "1" ? unpack(payload) : undefined;
  if (marks !== undefined && verify(keys, "hold-marker", signed(holder, payload), signature))
    return { marks, intact: true };
  return {
    marks: (marks ?? []).map((mark) => ({ ...mark, code: null, takenAt: 0, phase: "applying" })),
    intact: false,
  };
}
