import { expect, it } from "vitest";
import { errorsInText, MAX_PROBLEMS, problemsOf } from "../../../../worker/drivers/errors/diagnostics.ts";

function error(summary: string, filename = "main.tf") {
  return { severity: "error", summary, detail: "CANARY", range: { filename, start: { line: 2 } } };
}

it("publishes no path of the worker and no later line of a summary", () => {
  const errors = [
    error('open "/tmp/planlock-0123456789ab/tree/x": denied\nCANARY', "/tmp/planlock-0123456789ab/vars.tfvars.json"),
    error("In a fetched module", "../../data/modules/m/main.tf"),
  ];
  expect(problemsOf(errors, { stackPath: "app" }, "Fix it.")).toEqual([
    { summary: 'open "…": denied', remedy: "Fix it." },
    { summary: "In a fetched module", remedy: "Fix it." },
  ]);
});

it("merges repeats, and says how many errors it leaves out", () => {
  const problems = problemsOf(
    Array.from({ length: 100 }, (_, index) => error(`Error ${index % 50}`)),
    { stackPath: "." },
    "Fix it.",
  );
  expect(problems).toHaveLength(MAX_PROBLEMS);
  expect(problems[0]).toMatchObject({ file: "main.tf", line: 2 });
  expect(problems.at(-1)?.summary).toBe("31 more errors followed.");
});

it("finds errors in the text of a command that has no JSON form", () => {
  const text =
    "\nError: Unsupported argument\n\n  on main.tf line 7, in terraform:\n   7: x = 1\n\nError: No access\n\nCANARY\n";
  expect(problemsOf(errorsInText(text), { stackPath: "app" }, "Fix it.")).toEqual([
    { summary: "Unsupported argument", remedy: "Fix it.", file: "app/main.tf", line: 7 },
    { summary: "No access", remedy: "Fix it." },
  ]);
});
