import { expect, test } from "vitest";
import { BINARIES, HTTP_BACKEND, startBench } from "../../support/bench.ts";

const MAIN = { "app/main.tf": `${HTTP_BACKEND}resource "terraform_data" "a" {}` };

test.each(BINARIES)("%s takes backend files in order, and `backend` after them", async (binary) => {
  const bench = await startBench();
  await bench.worker();
  const at = (name) => `address = "${bench.states.address(name)}"\r\n`;
  const files = { ...MAIN, "shared/all.tfbackend": at("first"), "app/prod.tfbackend": at("second") };
  const backendFiles = ["shared/all.tfbackend", "app/prod.tfbackend"];
  const states = () => ["first", "second", "app"].filter((name) => bench.states.state(name));

  await bench.run(await bench.planned(await bench.stack(files, { binary, backendFiles, backend: {} })));
  expect(states()).toEqual(["second"]);
  await bench.run(await bench.planned(await bench.stack({}, { binary, backendFiles })));
  expect(states()).toEqual(["second", "app"]);
});

test("a backend file that is missing, outside or named like a setting is refused", async () => {
  const bench = await startBench();
  await bench.worker();
  const stack = await bench.stack({ ...MAIN, "app/a=b": "" }, { backendFiles: ["app/none", "../out", "app/a=b"] });
  expect(await bench.run({ kind: "plan", stack, preview: false, given: {} })).toMatchObject({
    problems: [
      { summary: expect.stringContaining("`app/none` is not in the repository") },
      { summary: expect.stringContaining("`../out` is not in the repository") },
      { summary: expect.stringContaining("`app/a=b` has `=` in its path") },
    ],
  });
});
