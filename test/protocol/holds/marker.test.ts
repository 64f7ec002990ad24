import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { MAX_HOLDS } from "../../../src/domain/holds/marker.ts";
import { rebuildRepoRecord } from "../../../src/domain/holds/marks.ts";
import { holdMarker, readHoldMarker, withHoldMarker } from "../../../src/protocol/holds/marker.ts";
import { CODE } from "../../support/samples.ts";

const [key, newer] = [Buffer.alloc(32, 1), Buffer.alloc(32, 2)];
const holder = { repositoryId: 1, pull: 2 };
const mark = { state: "0123456789abcdef", stackId: "live/--> a", takenAt: 5000, phase: "ended", code: CODE };
const marker = { stamp: "5e".repeat(8), at: 6000, marks: [mark], released: [], plans: "abc", merged: false };
const comment = `<!-- planlock:summary -->\r\n${holdMarker([key], holder, marker)}\r\n\r\n### Planlock`;

test("marks come back whole, also after a key rotation and with GitHub's line ends", () => {
  expect(readHoldMarker([newer, key], holder, comment)).toEqual({ marks: [mark], marker, intact: true });
  expect(readHoldMarker([key], holder, "### Planlock")).toEqual({ marks: [], intact: true });
});

test.each([
  ["a lost key", [newer], holder],
  ["another pull request's comment", [key], { ...holder, pull: 3 }],
])("with %s they still block, as unknown, but vouch for no code", (_, keys, reader) => {
  const { marks, intact } = readHoldMarker(keys, reader, comment);
  expect(intact).toBe(false);
  const { hold } = rebuildRepoRecord([{ pull: reader.pull, marks }], 0).states[mark.state];
  expect(hold.apply).toMatchObject({ outcome: "unknown", code: null });
});

test("of two marks on one state, the later hold wins", () => {
  const marked = [
    { pull: 9, marks: [{ ...mark, takenAt: 6000 }] },
    { pull: 2, marks: [mark] },
  ];
  expect(rebuildRepoRecord(marked, 0).states[mark.state].hold.pull).toBe(9);
});

test("as many holds as a pull request may take fit, however their stacks are named", () => {
  const marks = Array.from({ length: MAX_HOLDS }, () => ({
    ...mark,
    state: randomBytes(8).toString("hex"),
    stackId: randomBytes(100).toString("hex"),
    run: randomBytes(6).toString("hex"),
  }));
  const line = holdMarker([key], holder, { ...marker, marks });
  expect(line.length).toBeLessThan(36_200);
  expect(readHoldMarker([key], holder, line).marks.map(({ state }) => state)).toEqual(marks.map(({ state }) => state));
});

test("a marker without holds keeps its stamp, and takes the place of the one before it", () => {
  const released = [{ state: mark.state, takenAt: 5000, applied: true }];
  const after = { ...marker, stamp: "6f".repeat(8), marks: [], released };
  const edited = withHoldMarker(comment, holdMarker([key], holder, after));
  expect(readHoldMarker([key], holder, edited)).toEqual({ marks: [], marker: after, intact: true });
  expect(edited.match(/planlock:(no-)?holds/g)).toEqual(["planlock:no-holds"]);
  expect(edited).toContain("### Planlock");
});

test.each(["1", "3"])("a marker that is passed off as format %s is not intact", (format) => {
  expect(readHoldMarker([key], holder, comment.replace("holds:2:", `holds:${format}:`)).intact).toBe(false);
});
