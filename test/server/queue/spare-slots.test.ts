import { expect, onTestFinished, test } from "vitest";
import { takeSpareSlots } from "../../../src/server/queue/spare-slots.ts";
import { ENGINES, testDatabase } from "../../support/databases.mjs";

test.each(ENGINES)(
  "checks take half of a pool's slots across all repositories, and at least one (%s)",
  async (kind) => {
    const { database, remove } = await testDatabase(kind);
    onTestFinished(remove);
    const [large, small] = [
      { name: "default", slots: 5 },
      { name: "small", slots: 0 },
    ];
    const take = (owner, ids, pool = large, keepMs = 600_000) => takeSpareSlots(database, pool, owner, ids, keepMs);

    expect(await take("1:branch", ["a", "b", "c"])).toEqual(["a", "b"]);
    expect(await take("11:branch", ["x"])).toEqual([]);
    expect(await take("11:branch", ["y", "z"], small)).toEqual(["y"]);
    expect(await take("1:branch", ["b"])).toEqual(["b"]);
    expect(await take("11:branch", ["x", "y"])).toEqual(["x"]);
    expect(await take("11:branch", ["y"], small, 0)).toEqual(["y"]);
    const rivals = await Promise.all(["2", "3", "4"].map((id) => take(`${id}:branch`, [id], small)));
    expect(rivals.flat()).toHaveLength(1);
  },
);
