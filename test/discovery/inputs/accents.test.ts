import { expect, test } from "vitest";
import { affectedBy } from "../../../src/discovery/local/local-change.ts";
import { openWorkingDirectory } from "../../../src/discovery/local/working-directory.ts";
import { select } from "../../../src/domain/commands/selection.ts";
import { coverage } from "../../../src/domain/rollouts/freeze-rules.ts";
import { answer, backend, resource } from "../change.ts";
import { scratch, writeFiles } from "../origin.ts";

const [COMPOSED, DECOMPOSED] = ["café".normalize("NFC"), "café".normalize("NFD")];

test.each([
  ["has the one character", COMPOSED],
  ["has it as typed", DECOMPOSED],
])("a name typed with a separate accent finds a directory that %s", async (_, directory) => {
  const config = [
    `freezes: [{name: ${DECOMPOSED}, stacks: [${DECOMPOSED}], cron: "0 17 * * 5", duration: 1h}]`,
    "stacks:",
    `  - {path: ${DECOMPOSED}, approvals: 3, vars: {${DECOMPOSED}: 1}}`,
    `  - {path: "${DECOMPOSED}*", max_destroy: 4}`,
    `  - {path: app, depends_on: ${DECOMPOSED}}`,
  ].join("\n");
  const before = { "app/main.tf": backend("app"), [`${directory}/main.tf`]: backend("cafe") };
  const found = await answer(
    { ...before, "planlock.yml": config },
    { [`${directory}/new.tf`]: resource(), "planlock.yml": `${config}\n` },
  );
  const stack = found.stacks.find(({ id }) => id === directory);
  expect(found.notes).toEqual([]);
  expect(stack.rules).toMatchObject({ approvals: 3, maxDestroy: 4 });
  expect(found.freezes.map((freeze) => [freeze.name, coverage(freeze)(stack)])).toEqual([[COMPOSED, true]]);
  expect([...select([DECOMPOSED], ["app", directory], "stack").chosen]).toEqual([directory]);
});

test.each([
  ["a file", COMPOSED, `${DECOMPOSED}/main.tf`],
  ["a directory", COMPOSED, DECOMPOSED],
  ["a file that is stored as typed", DECOMPOSED, `${DECOMPOSED}/main.tf`],
  ["a deleted file", COMPOSED, `${DECOMPOSED}/gone.tfvars`],
])("`affected --files` finds the stack of %s, typed with a separate accent", async (_, directory, typed) => {
  const root = scratch();
  writeFiles(root, { "app/main.tf": backend("app"), [`${directory}/main.tf`]: backend("cafe") });
  const { value } = await affectedBy((await openWorkingDirectory(root)).value, [typed]);
  expect([value.stacks.map(({ id }) => id), value.notes]).toEqual([[directory], []]);
});
