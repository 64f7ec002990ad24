import { isDeepStrictEqual } from "node:util";
import { Document, isMap, isScalar, isSeq, visit, YAMLSeq } from "yaml";
import { asText } from "../../config/repository/placeholders.ts";
import { groupBy } from "../../domain/collections/group-by.ts";
import { printable } from "../../domain/text/text.ts";
import type { Keys } from "./draft.ts";
import type { Named } from "./naming.ts";

export interface Outline {
  autodiscover: boolean;
  whenModified: string[];
  ignore: string[];
  /** Entries that only let in the directories that are added later. */
  globs: string[];
  stacks: readonly Named[];
  /** The directories that are stacks without an entry. */
  found: ReadonlySet<string>;
  dependsOn: ReadonlyMap<string, string[]>;
  /** A sentence for each project that is no stack. */
  leftOut: string[];
}

interface Entry {
  path: string;
  keys: Keys;
  doubts: string[];
}

const COMMENTS = new Map([
  [
    "version",
    "From atlantis.yaml alone. Check the server's repos.yaml for a default workflow, requirements and hooks.",
  ],
  ["binary", "Atlantis's default. Set tofu if the server runs OpenTofu."],
  ["max_destroy", "Atlantis has no such limit. A plan that destroys or replaces more is blocked."],
  ["autodiscover", "Only the directories below are stacks. Remove this to have new ones found."],
  ["when_modified", "Remove this, here and below, to plan a stack whenever a file that it reads changes."],
]);

function without(keys: Keys, isGiven: (key: string, value: unknown) => boolean): Keys {
  return Object.fromEntries(Object.entries(keys).filter(([key, value]) => !isGiven(key, value)));
}

function isIn(keys: Keys): (key: string, value: unknown) => boolean {
  return (key, value) => isDeepStrictEqual(Reflect.get(keys, key), value);
}

function entriesOf(dir: string, stacks: readonly Named[], outline: Outline): Entry[] {
  const own = stacks.map(({ id, target, draft }): Entry => {
    const upstreams = outline.dependsOn.get(id);
    const keys = { ...draft.keys, ...(upstreams && { depends_on: upstreams.map((each) => asText(each)) }) };
    if (keys.workspace === target) keys.workspace = "{target}";
    return { path: id, keys: without(keys, isIn({ when_modified: outline.whenModified })), doubts: [...draft.doubts] };
  });
  const says = ({ keys, doubts }: Entry): boolean => Object.keys(keys).length + doubts.length > 0;
  if (own.length === 1) return own.filter((entry) => says(entry) || !outline.found.has(dir));
  const shared = without(own[0]?.keys ?? {}, (key, value) => !own.every(({ keys }) => isIn(keys)(key, value)));
  return [
    { path: dir, keys: { targets: stacks.map(({ target }) => target), ...shared }, doubts: [] },
    ...own.map((entry) => ({ ...entry, keys: without(entry.keys, isIn(shared)) })).filter(says),
  ];
}

/** A long list that comes again is written once, with an anchor. */
function shareLists(entries: readonly Entry[]): void {
  const lists = new Map<string, Keys["depends_on"]>();
  for (const { keys } of entries) {
    for (const key of ["depends_on", "when_modified"] as const) {
      const text = JSON.stringify(keys[key] ?? []);
      if (text.length < 120) continue;
      keys[key] = lists.get(text) ?? keys[key];
      lists.set(text, keys[key]);
    }
  }
}

function comment(lines: readonly string[]): string | undefined {
  return lines.length === 0 ? undefined : lines.map((line) => ` ${printable(line)}`).join("\n");
}

export function render(outline: Outline): string {
  const entries = [
    ...outline.globs.map((path) => ({ path, keys: {}, doubts: [] })),
    ...[...groupBy(outline.stacks, ({ draft }) => draft.dir)].flatMap(([dir, stacks]) =>
      entriesOf(dir, stacks, outline),
    ),
  ];
  shareLists(entries);
  const document = new Document(
    {
      version: 1,
      binary: "terraform",
      max_destroy: 0,
      ...(!outline.autodiscover && { autodiscover: false }),
      when_modified: [...outline.whenModified],
      ...(outline.ignore.length > 0 && { ignore: outline.ignore }),
      ...(entries.length > 0 && { stacks: entries.map(({ path, keys }) => ({ path, ...keys })) }),
    },
    { anchorPrefix: "list", merge: true },
  );
  visit(document, { Seq: (_, list) => void (list.flow = list.items.every(isScalar)) });
  for (const { key } of isMap(document.contents) ? document.contents.items : []) {
    const text = isScalar(key) && COMMENTS.get(String(key.value));
    if (text) key.commentBefore = comment([text]);
  }
  const written = document.get("stacks");
  for (const [index, node] of (isSeq(written) ? written : new YAMLSeq()).items.entries()) {
    if (isMap(node))
      node.commentBefore = comment((entries[index]?.doubts ?? []).map((why) => `Check where its state is: ${why}.`));
  }
  document.comment = comment(outline.leftOut) ?? null;
  return document.toString({ lineWidth: 120, flowCollectionPadding: false });
}
