import { expect, test } from "vitest";
import { which } from "../../../src/toolchain/which.ts";
import { binaryRelease } from "../../support/releases.ts";
import { DATA, startPlanner } from "./bare.ts";

const OLD = `#!/bin/sh\nexec "${which("tofu", process.env.PATH)}" "$@"\n`;

test("a constraint that only `init` finds takes no stack back, unless the code is the default branch's own", async () => {
  const planner = await startPlanner();
  Object.assign(planner.mirror.files, await binaryRelease("tofu", "1.9.0", OLD), {
    "/tofu/api.json": JSON.stringify({ versions: [{ id: "1.9.0" }] }),
  });
  await planner.worker();
  const files = {
    "app/main.tf": `${planner.backend}module "m" { source = "./m" }`,
    "app/m/main.tf": `terraform { required_version = "1.9.0" }\n${DATA}`,
  };
  const fetched = () => planner.mirror.requests.some(({ path }) => path.endsWith(".zip"));

  const { said } = await planner.plan(files, { versionFloors: [{}] });
  expect([said, fetched()]).toEqual([
    expect.stringMatching(/`tofu 1.11.5` counts.*not `tofu 1.9.0`.*To go back/),
    false,
  ]);

  // The pull request that only writes down the pin which the module has always called for.
  const pinning = { binaryVersion: "1.9.0", versionFloors: [{ repinned: true, sameCode: true }] };
  expect([(await planner.plan(files, pinning)).said, fetched()]).toEqual([
    expect.stringMatching(/^The stack is pinned to version `1.9.0`, and what ran is `tofu 1.11.5`/),
    true,
  ]);
});

test("a plan that kept the stack's release is applied with it, and a release that cannot be had says why it was wanted", async () => {
  const planner = await startPlanner();
  await planner.worker();
  const keeping = (tofu) =>
    planner.plan(
      { "app/main.tf": planner.backend + DATA },
      { binaryVersion: "1.9.0", versionFloors: [{ tofu, repinned: true }] },
    );
  expect((await keeping("1.12.0")).said).toMatch(/1.12.0.*answered 404[^]*`tofu 1.12.0` counts.*not `tofu 1.9.0`/);
  const planned = await keeping("1.11.5");
  expect(planned.summary.downgrades).toEqual([{ asked: "tofu 1.9.0", ran: "tofu 1.11.5" }]);
  expect(await planned.apply()).toMatchObject({ kind: "applied" });
});
