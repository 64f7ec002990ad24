import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { MAX_HOLDS } from "../../../src/domain/commands/definitions/apply.ts";
import { rebuildRepoRecord } from "../../../src/domain/holds/marks.ts";
import { holdMarker, readHoldMarker } from "../../../src/protocol/holds/marker.ts";
import { CODE } from "../../support/samples.ts";

const [key, newer] = [Buffer.alloc(32, 1), Buffer.alloc(32, 2)];
const holder = { repositoryId: 1, pull: 2 };
const mark = { state: "0123456789abcdef", stackId: "live/--> a", takenAt: 5000, phase: "ended", code: CODE };
const comment = `<!-- planlock:summary -->\r\n${holdMarker([key], holder, [mark])}\r\n\r\n### Planlock`;

test("marks come back whole, also after a key rotation and with GitHub's line ends", () => {
  expect(readHoldMarker([newer, key], holder, comment)).toEqual({ marks: [mark], intact: true });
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
  }));
  const marker = holdMarker([key], holder, marks);
  expect(marker.length).toBeLessThan(36_200);
  expect(readHoldMarker([key], holder, marker).marks.map(({ state }) => state)).toEqual(
    marks.map(({ state }) => state),
  );
});
