import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { compare } from "../discovery/changes/compare.ts";
import { mergeTree, type Entry } from "../discovery/git/git-objects.ts";
import { changedPaths, gitTree, sameEntry, type Tree } from "../discovery/git/tree.ts";
import { Sources } from "../discovery/modules/sources.ts";
import type { Context } from "../discovery/roots/context.ts";
import { DefaultBranch } from "../discovery/roots/default-branch.ts";
import type { Root } from "../discovery/roots/root.ts";
import type { TreeScan } from "../discovery/roots/tree-scan.ts";
import type { Code } from "../domain/stacks/stack.ts";
import { refusal, type Checked, type Problem } from "../domain/text/problem.ts";
import { code, some } from "../domain/text/text.ts";
import { typed } from "../domain/text/typed-command.ts";
import type { Rollback } from "../protocol/operator-api/rollback.ts";
import type { Clone } from "./clone.ts";
import type { Restoration } from "./description.ts";
import { filesOf, unread } from "./files.ts";
import { restoreSettings, settingValues, type RestoredSettings, type SettingsFile } from "./settings.ts";
import { alsoUndone, type PartsOf } from "./undone.ts";

interface Work {
  clone: Clone;
  rollback: Rollback;
  context: Context;
}

interface Scanned {
  defaultBranch: DefaultBranch;
  scan: TreeScan;
}

/** As a hold does, this makes a tree show a target that only an upstream's list names. */
function heldBy({ current, previous }: Rollback): { state: string; stackId: string }[] {
  return [{ state: current.state, stackId: (previous ?? current).stackId }];
}

async function scanOf({ clone, rollback, context }: Work, { rules, base, head }: Code): Promise<Checked<Scanned>> {
  const merged = head === null ? ({ ok: true, value: base } as const) : await mergeTree(clone.git, base, head);
  if (!merged.ok) return merged;
  const trusted = await gitTree(clone.git, rules);
  if (!trusted.ok) return trusted;
  const tree = merged.value === rules ? trusted : await gitTree(clone.git, merged.value);
  if (!tree.ok) return tree;
  const defaultBranch = await DefaultBranch.read(trusted.value, { limits: rollback.limits, lists: [] }, context);
  if (!defaultBranch.ok) return defaultBranch;
  const scan = await defaultBranch.value.scan(tree.value, heldBy(rollback));
  return scan.ok ? { ok: true, value: { defaultBranch: defaultBranch.value, scan: scan.value } } : scan;
}

/** The stacks to restore, as the earlier version had them. */
function chosenIn(old: TreeScan, now: TreeScan, { name, current, pull }: Rollback): Checked<readonly Root[]> {
  const whole = name !== current.stackId;
  const roots = whole ? old.within(current.path) : old.sharing(current.state).slice(0, 1);
  if (roots.length === 0)
    return refusal(
      `${code(name)} has no earlier version: it was not there before #${pull}, or had another state.`,
      "To destroy it, remove it in a pull request.",
    );
  for (const root of roots) {
    const present = now.match(root) ?? now.at(root.id);
    if (present !== undefined && (present.id !== root.id || present.state.id !== root.state.id))
      return refusal(
        `${code(root.id)} has been renamed or given another state since that version.`,
        "Revert the change by hand in a pull request, keeping its present name and state.",
      );
  }
  return { ok: true, value: roots };
}

async function settingsOf({ tree, own }: TreeScan): Promise<SettingsFile & { encode: (text: string) => string }> {
  const [bytes = Buffer.alloc(0)] = tree.entries.has(own.file) ? await tree.read([own.file]) : [];
  const decoded = legacyHookDecode(bytes);
  const mark = bytes.toString().startsWith("\uFEFF") ? "\uFEFF" : "";
  const encode = (text: string): string => mark + (decoded.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text);
  return { text: decoded.replaceAll("\r\n", "\n"), config: own, encode };
}

/** Restored code may read files that were added since, such as a new one in an old module, so this goes round. */
async function restoreFiles(
  { clone, rollback }: Work,
  { defaultBranch, scan: now }: Scanned,
  old: TreeScan,
  roots: readonly Root[],
  edits: Map<string, Pick<Entry, "kind" | "hash"> | null>,
): Promise<Checked<{ id: string; tree: Tree }>> {
  const rootsIn = (scan: TreeScan): Root[] => roots.flatMap(({ id }) => scan.at(id) ?? []);
  const filesIn = (scan: TreeScan): Promise<Set<string>> => filesOf(scan, rootsIn(scan));
  const differs = (path: string): boolean =>
    !edits.has(path) && !sameEntry(old.tree.entries.get(path), now.tree.entries.get(path));
  const added = [...(await filesIn(now))].filter((path) => !old.tree.entries.has(path));
  for (let due = [...(await filesIn(old))].filter(differs); ;) {
    for (const path of due) edits.set(path, old.tree.entries.get(path) ?? null);
    const id = await clone.writeTree(rollback.tip, edits);
    const tree = await gitTree(clone.git, id);
    if (!tree.ok) return tree;
    const next = await defaultBranch.scan(tree.value, heldBy(rollback));
    if (!next.ok) return next;
    due = [...(await filesIn(next.value))].filter(differs);
    if (due.length === 0) due = await unread(added.filter(differs), now, next.value);
    if (due.length === 0) return { ok: true, value: { id, tree: tree.value } };
  }
}

/** A file goes back whole, but planlock.yml only by the settings that are restored. */
function restoredParts({ git }: Clone, file: string, roots: readonly Root[], settings: readonly string[]): PartsOf {
  return async (path, blob) => {
    if (path !== file) return new Map([["", blob]]);
    const text = blob === null ? "" : legacyHookDecode(await git.bytes(["cat-file", "blob", blob]));
    return settingValues(text, file, roots, settings);
  };
}

async function notesOn(old: TreeScan, roots: readonly Root[], { left }: RestoredSettings): Promise<Problem[]> {
  const notes: Problem[] = [];
  if (left.length > 0)
    notes.push({
      summary: `These settings differed in that version, and are not restored: ${some(left)}.`,
      remedy: "If they matter, change them in a pull request of their own first.",
    });
  const everything = (await Promise.all(roots.map((root) => old.inputs(root)))).find((each) => each.everything);
  if (everything !== undefined)
    notes.push({
      summary: `It may read files that are not restored, since ${everything.everything}.`,
      remedy: "Check the plan, and restore any such file on the branch.",
    });
  return notes;
}

/** The default branch's tree with one stack's inputs put back, and all that a pull request of it would touch. */
export async function restore(clone: Clone, rollback: Rollback, repository: string): Promise<Checked<Restoration>> {
  const [owner = "", repo = ""] = repository.split("/");
  const work = { clone, rollback, context: { owner, repo, sources: new Sources() } };
  const { tip, limits, name } = rollback;
  const now = await scanOf(work, { rules: tip, base: tip, head: null });
  if (!now.ok) return now;
  const before = await scanOf(work, rollback.code);
  if (!before.ok) return before;
  const [old, present] = [before.value.scan, now.value.scan];
  const chosen = chosenIn(old, present, rollback);
  if (!chosen.ok) return chosen;
  const roots = chosen.value.filter(
    (root) => name === rollback.current.stackId || rollback.current.removed || present.at(root.id),
  );

  const file = await settingsOf(present);
  const places = roots.map((root) => ({ ...root, lost: present.at(root.id) === undefined }));
  const settings = restoreSettings(file, await settingsOf(old), places, limits.prMaySet);
  const edits = new Map<string, Pick<Entry, "kind" | "hash"> | null>();
  if (settings.file.text !== file.text)
    edits.set(present.own.file, { kind: "file", hash: await clone.storeText(file.encode(settings.file.text)) });
  const restored = await restoreFiles(work, now.value, old, roots, edits);
  if (!restored.ok) return restored;
  const [base, merged] = [present.tree, restored.value.tree];
  const notes = await notesOn(old, roots, settings);
  if (edits.size === 0) {
    const summary = `The default branch has the inputs of that version of ${code(name)} already.`;
    const remedy = `To apply them, comment ${typed("plan", name)} on a pull request. \`--to\` chooses another version.`;
    return { ok: false, problems: [{ summary, remedy }, ...notes] };
  }

  const answer = await compare({ rules: base, base, merged, limits, added: [], held: [], lists: [] }, work.context);
  if (!answer.ok) {
    const summary = `With ${code(name)} put back, the default branch could not be planned.`;
    return { ok: false, problems: [{ summary, remedy: "Revert the change by hand." }, ...answer.problems] };
  }
  const own = new Set([name, ...roots.map(({ id }) => id)]);
  const others = answer.value.stacks
    .filter(({ id }) => !own.has(id))
    .map(({ id, path, reason, direct, removed }) => ({
      id,
      reason,
      direct,
      removed,
      sibling: path === rollback.current.path,
    }));
  const files = changedPaths(base, merged).map((path) => ({ path, deleted: !merged.entries.has(path) }));
  const parts = restoredParts(clone, present.own.file, roots, settings.restored);
  const undone = await alsoUndone(clone, rollback, restored.value.id, parts);
  if ((await clone.git.text(["rev-parse", "--is-shallow-repository"])) === "true")
    notes.push({
      summary: "The clone is shallow, so this may undo commits that are not named.",
      remedy: "`git fetch --unshallow` lets it name them all.",
    });
  const value = { tree: restored.value.id, files, settings: settings.restored, others, undone };
  return { ok: true, value: { ...value, notes: [...notes, ...answer.value.notes] } };
}
