import { z } from "zod";
import { ACTIONS } from "../../domain/plans/changes.ts";

/**
 * A plan's attribute diff as it is stored: a line of JSON for the head, then one for each entry, gravest first, so
 * that a reader needs one entry in memory at a time. Every value in it is text for display, and is masked already.
 */

export const DIFF_ACTIONS = [...ACTIONS, "read"] as const;
export const DiffAction = z.enum(DIFF_ACTIONS);
export type DiffAction = z.infer<typeof DiffAction>;

/** A string is shown in quotes, so none can pass for one of these. */
export const SENSITIVE = "(sensitive)";
export const UNKNOWN = "(known after apply)";

export const DIFF_LIMITS = {
  /** Of one string. */
  characters: 256 * 1024,
  /** Of one entry's attributes, as JSON. */
  entryBytes: 512 * 1024,
  /** Of all the entries' attributes. */
  bytes: 32 * 1024 * 1024,
  entries: 100_000,
  /** Of all the distinct sensitive values, each of which is looked for everywhere. */
  sensitiveCharacters: 8 * 1024 * 1024,
};

/** `…` stands for a run of unchanged lines, and its text says how many. */
export const DiffLine = z.tuple([z.enum(["+", "-", " ", "…"]), z.string()]);
export type DiffLine = z.infer<typeof DiffLine>;

export const AttributeDiff = z.object({
  /** Such as `ingress[0].cidr_blocks[1]`. It is empty for a whole output. */
  path: z.string(),
  change: z.enum(["add", "remove", "update", "none"]),
  before: z.string().optional(),
  after: z.string().optional(),
  /** In place of `before` and `after`, when either has several lines. */
  lines: z.array(DiffLine).optional(),
  forcesReplacement: z.literal(true).optional(),
  note: z.string().optional(),
  cut: z.literal(true).optional(),
});
export type AttributeDiff = z.infer<typeof AttributeDiff>;

export const DiffEntry = z.object({
  action: DiffAction,
  address: z.string(),
  /** Messages, in which backticks mark names. */
  remarks: z.array(z.string()),
  attributes: z.array(AttributeDiff),
  /** How many attributes stay as they are and are not listed. */
  unchanged: z.int(),
  /** The limit that cost it some of its attributes, or all of them. */
  cut: z.enum(["entry", "plan"]).optional(),
});
export type DiffEntry = z.infer<typeof DiffEntry>;

export const DiffHead = z.object({
  v: z.literal(1),
  /** Of every entry, listed or not. */
  actions: z.partialRecord(DiffAction, z.int()),
  unlisted: z.int(),
  /** Entries that are listed without their attributes. */
  bare: z.int(),
  /** Entries of which only a part is there. */
  partial: z.int(),
  /** There were too many sensitive values to look for, so every entry is bare. */
  withheld: z.boolean(),
});
export type DiffHead = z.infer<typeof DiffHead>;
