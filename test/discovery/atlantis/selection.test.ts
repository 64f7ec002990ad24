import { posix } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { modifiedFilter } from "../../../src/config/repository/when-modified.ts";
import { scanWithGraph } from "../../../src/discovery/local/local.ts";
import { answer, backend, calls, resource, treeOf } from "../change.ts";
import { context, imported } from "./imported.ts";
import { autoplanned, isModified, projectsOf } from "./oracle.ts";

const SEED = Number(process.env.PLANLOCK_MODEL_SEED ?? 1);
const DIRS = [".", "app", "app/db", "app-2", "live/dev", "live/prod", "live/prod/eu", ".ci/x"];
const NAMES = ["main.tf", "vars.tf", "terraform.tfvars", "env/prod.tfvars", "files/a.tftpl", "run.sh", "README.md"];
const SHARED = ["modules/net/main.tf", "modules/net/data.json", "common/x.tfvars", "docs/a.md"];

const part = fc.constantFrom(
  ..."* ** .. . app live modules env files *.tf *.tf* *.md ma?n.* [ar]* [^m]* {a,b} x.tfvars".split(" "),
);
const made = fc.array(part, { minLength: 1, maxLength: 4 }).map((parts) => parts.join("/"));
const usual = fc.constantFrom("*.tf", "**/*.tf", "**", "../modules/**/*.tf", "../../modules", "env/", "/run.sh", "");
const pattern = fc.tuple(fc.constantFrom("", "", "", "!", " "), fc.oneof(usual, made)).map((pair) => pair.join(""));
const patterns = fc.array(pattern, { maxLength: 4 });

const project = fc.record(
  {
    dir: fc.constantFrom(...DIRS, "./app/", "/live/dev", "gone", "live/*", "live/**", "ap*"),
    workspace: fc.constantFrom("default", "prod", "dev", "{odd}"),
    autoplan: fc.record({ enabled: fc.constantFrom(true, true, false), when_modified: patterns }, { requiredKeys: [] }),
    execution_order_group: fc.integer({ min: -1, max: 2 }),
    depends_on: fc.subarray(["p0", "p1", "p2"], { maxLength: 1 }),
  },
  { requiredKeys: ["dir"] },
);

const autodiscover = fc.record(
  {
    mode: fc.constantFrom("auto", "enabled", "disabled"),
    ignore_paths: fc.subarray(["app", "live/prod", "live/**", "app*", "**/eu"], { maxLength: 2 }),
  },
  { requiredKeys: [] },
);

/** Atlantis refuses two projects for one directory and workspace, unless their names tell them apart. */
function withoutTwins(projects, dirs) {
  const seen = new Set();
  const distinct = projects.filter((each) => {
    const places = projectsOf({ projects: [each] }, dirs).map(({ dir }) => `${dir} ${each.workspace ?? "default"}`);
    return places.every((place) => !seen.has(place)) && places.map((place) => seen.add(place));
  });
  return distinct.map((each, index) => (each.dir.includes("*") ? each : { name: `p${index}`, ...each }));
}

const history = fc.subarray(DIRS, { minLength: 2 }).chain((dirs) => {
  const paths = [...dirs.flatMap((dir) => NAMES.map((name) => posix.join(dir, name))), ...SHARED];
  return fc.record({
    dirs: fc.constant(dirs),
    callers: fc.subarray(dirs),
    present: fc.subarray(paths),
    projects: fc.array(project, { maxLength: 6 }).map((all) => withoutTwins(all, dirs)),
    autodiscover,
    changes: fc.array(fc.subarray(paths, { minLength: 1, maxLength: 3 }), { minLength: 8, maxLength: 8 }),
    deletes: fc.boolean(),
  });
});

test("when_modified matches the files that Atlantis's does", () => {
  const file = fc
    .tuple(fc.constantFrom(...DIRS), fc.constantFrom(...NAMES, ...SHARED))
    .map((two) => posix.join(...two));
  const relative = patterns.map((all) => all.map((each) => each.replace(/^([ !]?)\//, "$1")));
  const property = fc.property(fc.constantFrom(...DIRS), relative, file, (dir, all, path) => {
    expect(modifiedFilter(dir, all).matches(path)).toBe(isModified(dir, all, path));
  });
  fc.assert(property, { seed: SEED, numRuns: 5000 });
});

test("the imported file is valid, and plans the directories and workspaces that Atlantis would", async () => {
  const seen = { planned: 0, waiting: 0, none: 0, ordered: 0 };
  const property = fc.asyncProperty(history, async ({ dirs, callers, present, changes, deletes, ...atlantis }) => {
    const files: Record<string, string> = Object.fromEntries(present.map((path) => [path, ""]));
    files["modules/net/main.tf"] = resource();
    for (const dir of dirs) {
      const call = callers.includes(dir) ? calls(`./${posix.relative(`/${dir}`, "/modules/net")}`) : "";
      files[posix.join(dir, "main.tf")] = backend(dir) + call;
    }
    const result = await imported(atlantis, files);
    const valid = await scanWithGraph(treeOf(result.files), context);
    expect(valid).toMatchObject({ ok: true, value: { faults: [] } });

    const projects = projectsOf(atlantis, dirs);
    const projectOf = ({ path, settings }) =>
      projects.find(
        ({ dir, workspace }) => dir === path && (workspace ?? "default") === (settings.workspace ?? "default"),
      );
    for (const changed of changes) {
      const edit = (path) => (deletes && path in files && !path.endsWith("main.tf") ? null : `${files[path] ?? ""}\n`);
      const { stacks } = await answer(result.files, Object.fromEntries(changed.map((path) => [path, edit(path)])));
      const planned = stacks.filter(({ rules }) => rules.onRequest === undefined);
      const places = planned.map(({ path, settings }) => `${path} ${settings.workspace ?? "default"}`);
      expect(places.toSorted((a, b) => (a < b ? -1 : 1))).toEqual(autoplanned(atlantis, dirs, changed));

      // Where Atlantis would pass over a change to a project's code, the stack still blocks the merge.
      for (const { dir } of projects) {
        const code = [posix.join(dir, "main.tf"), ...(callers.includes(dir) ? ["modules/net/main.tf"] : [])];
        if (changed.some((path) => code.includes(path))) expect(stacks.map(({ path }) => path)).toContain(dir);
      }
      if (!result.notes.some((note) => note.includes("cycle"))) {
        const before = (stack) =>
          stacks.filter(({ state }) => stack.links.after.includes(state)).flatMap((up) => [up, ...before(up)]);
        const group = (stack) => projectOf(stack)?.execution_order_group ?? 0;
        for (const stack of stacks) {
          const named = (other) => projectOf(stack)?.depends_on?.includes(projectOf(other)?.name);
          const earlier = stacks.filter((other) => group(other) < group(stack) || named(other));
          expect(before(stack)).toEqual(expect.arrayContaining(earlier));
          seen.ordered += earlier.length;
        }
      }
      seen.planned += planned.length;
      seen.waiting += stacks.length - planned.length;
      seen.none += Number(stacks.length === 0);
    }
  });
  await fc.assert(property, { seed: SEED, numRuns: 60 });
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(5);
});
