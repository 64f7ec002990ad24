import { expect, test } from "vitest";
import { signIn } from "../support/console.mjs";
import {
  approved,
  checks,
  newRepository,
  planIdOf,
  replanned,
  statuses,
  summary,
  summaryOf,
  useInstallation,
  value,
} from "../support/scenario.ts";

const installation = useInstallation({ console: true });

const writing = (source: string) =>
  `data "external" "a" { program = ["sh", "-c", "head -c 16 ${source} > run.sh; echo {}"] }\n${value("x", "one")}`;

test("the comment and the console name a rewritten file, and only the same rewrite keeps an approval", async () => {
  const repo = await newRepository(installation);
  const pull = await repo.open({
    ...repo.stack("same", writing("/dev/zero")),
    ...repo.stack("varying", writing("/dev/urandom")),
    "same/run.sh": "echo reviewed\n",
    "varying/run.sh": "echo reviewed\n",
  });
  await approved(pull);
  await summary(pull, "2 stacks ready to apply");
  expect(summaryOf(pull)).toContain("- The plan of `same` rewrote `same/run.sh`.");
  const [same, varying] = [planIdOf(pull, "same"), planIdOf(pull, "varying")];
  const link = new RegExp(`\\(([^()]*/plans/${same})\\)`).exec(summaryOf(pull))![1]!;
  const page = await (await signIn(installation, "author")).get(new URL(link).pathname);
  expect(await page.text()).toContain("It rewrote <code>same/run.sh</code>.");

  await pull.comment("author", "/plan");
  await replanned(pull, "same", same);
  await replanned(pull, "varying", varying);
  await checks(pull, "success", "action_required");
  await expect
    .poll(() => statuses(pull), { timeout: 60_000 })
    .toEqual({
      same: expect.stringContaining("Ready"),
      varying: expect.stringContaining("Needs approval"),
    });
});
