import { expect, it } from "vitest";
import { seal, unseal } from "../../../src/protocol/artifacts/seal.ts";

const OLD = Buffer.alloc(32, 1);
const NEW = Buffer.alloc(32, 2);
const PLAIN = Buffer.from("CANARY");

it("seals with the newest key and opens with any", () => {
  expect(unseal([NEW, OLD], "log/a", seal([OLD], "log/a", PLAIN))).toEqual(PLAIN);
  expect(unseal([OLD], "log/a", seal([NEW, OLD], "log/a", PLAIN))).toBeUndefined();
  expect(unseal([OLD], "log/a", seal([OLD], "log/a", Buffer.alloc(0)))).toHaveLength(0);
});

it("shows nothing of the data, not even that it repeats", () => {
  expect(seal([OLD], "log/a", PLAIN).includes(PLAIN)).toBe(false);
  expect(seal([OLD], "log/a", PLAIN)).not.toEqual(seal([OLD], "log/a", PLAIN));
});

it("opens nothing that is changed, cut short or meant for another context", () => {
  const sealed = seal([OLD], "log/a", PLAIN);
  expect(unseal([OLD], "log/b", sealed)).toBeUndefined();
  for (let index = 0; index < sealed.length; index += 1) {
    const changed = Buffer.from(sealed.map((byte, at) => (at === index ? byte ^ 1 : byte)));
    expect(unseal([OLD], "log/a", changed)).toBeUndefined();
    expect(unseal([OLD], "log/a", sealed.subarray(0, index))).toBeUndefined();
  }
});
