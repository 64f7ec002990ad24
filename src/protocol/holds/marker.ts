import { deflateRawSync, inflateRawSync } from "node:zlib";
import { z } from "zod";
import { sign, verify, type Keyring } from "../../config/environment/keyring.ts";
import { Mark, Marker } from "../../domain/holds/marker.ts";

/** The signed record of a pull request's holds, hidden in its summary comment. Format 1 has only the marks. */

const MARKER = /^<!-- planlock:(?:no-)?holds:(\d+):([\w+/=]+):([0-9a-f]{64}) -->\r?$/m;
const MAX_MARKER_BYTES = 36_000;
const MAX_INFLATED_BYTES = 8 << 20;

export interface Holder {
  repositoryId: number;
  pull: number;
}

export interface ShownMarker {
  marks: Mark[];
  /** False if it was edited, or no key vouches for it. */
  intact: boolean;
  /** Absent in format 1. Nothing in it counts unless it is intact. */
  marker?: Marker;
}

function signed(version: string, { repositoryId, pull }: Holder, payload: string): string {
  return `${version}:${repositoryId}:${pull}:${payload}`;
}

function pack(marker: Marker): string {
  return deflateRawSync(JSON.stringify(marker), { level: 9 }).toString("base64");
}

/** If the marker would be too long, it leaves out names and commits. The states alone are enough to block. */
export function holdMarker(keys: Keyring, holder: Holder, marker: Marker): string {
  const whole = pack(marker);
  const payload =
    whole.length <= MAX_MARKER_BYTES
      ? whole
      : pack({ ...marker, marks: marker.marks.map((mark) => ({ ...mark, stackId: mark.state, code: null })) });
  const name = marker.marks.length > 0 ? "holds" : "no-holds";
  return `<!-- planlock:${name}:2:${payload}:${sign(keys, "hold-marker", signed("2", holder, payload))} -->`;
}

export function hasHoldMarker(comment: string): boolean {
  return MARKER.test(comment);
}

/** The comment with `line` in place of its marker, or before it if it has none. */
export function withHoldMarker(comment: string, line: string): string {
  return hasHoldMarker(comment) ? comment.replace(MARKER, () => line) : `${line}\n${comment}`;
}

function unpack(version: string, payload: string): Omit<ShownMarker, "intact"> | undefined {
  try {
    const json = inflateRawSync(Buffer.from(payload, "base64"), { maxOutputLength: MAX_INFLATED_BYTES });
    const value: unknown = JSON.parse(json.toString());
    if (version === "1") return { marks: z.array(Mark).parse(value) };
    const marker = Marker.parse(value);
    return { marks: marker.marks, marker };
  } catch {
    return undefined;
  }
}

/**
 * A hold only ever blocks, so marks that no key vouches for, as after a lost key, are kept. They just lose what
 * could do harm: the code that a destroy would run, and any precedence over a signed mark.
 */
export function readHoldMarker(keys: Keyring, holder: Holder, comment: string): ShownMarker {
  const [, version, payload, signature] = MARKER.exec(comment) ?? [];
  if (version === undefined || payload === undefined || signature === undefined) return { marks: [], intact: true };
  const content = version === "1" || version === "2" ? unpack(version, payload) : undefined;
  if (content !== undefined && verify(keys, "hold-marker", signed(version, holder, payload), signature))
    return { ...content, intact: true };
  const marks = (content?.marks ?? []).map((mark): Mark => ({
    ...mark,
    run: undefined,
    code: null,
    takenAt: 0,
    phase: "applying",
  }));
  return { ...content, marks, intact: false };
}
