import { z } from "zod";

export interface Declaration<Value> {
  /** Its name in planlock.yml. */
  key: string;
  /** Parses what people write. Make it `.nullable()` to let a later entry take the value away with `null`. */
  written: z.ZodType<Value | null>;
  /** These two are Markdown for the reference in the docs. */
  byDefault: string;
  meaning: string;
  /**
   * A pull request picks the name of a target that it adds, and with it the entries that match. This gives the value
   * for such a target: its `own`, but no looser than the loosest of the directory's other targets.
   */
  forNewTarget: (own: Value, peers: readonly Value[]) => Value;
}

export interface Setting<Value> extends Omit<Declaration<Value>, "forNewTarget"> {
  /** What a stack's keys in planlock.yml say, without the default. */
  valueIn: (keys: object) => Value | undefined;
  tighten: (own: unknown, peers: readonly unknown[]) => Value;
}

/** What rules see of a table of settings. */
export type ValuesOf<Settings extends z.ZodRawShape> = z.infer<z.ZodObject<Settings>>;

/** `stored` is the value as rules see it and records keep it. It has a default or is optional, as old records lack it. */
export function setting<Stored extends z.ZodType & { readonly def: { type: "default" | "optional" } }>(
  stored: Stored,
  { forNewTarget, ...declaration }: Declaration<z.output<Stored>>,
): Stored & Setting<z.output<Stored>> {
  const parse = (value: unknown): z.output<Stored> => z.parse(stored, value);
  return Object.assign(stored, {
    ...declaration,
    valueIn(keys: object) {
      const value: unknown = Reflect.get(keys, declaration.key);
      return value === undefined || value === null ? undefined : parse(value);
    },
    tighten: (own: unknown, peers: readonly unknown[]) => forNewTarget(parse(own), peers.map(parse)),
  });
}

/** For a maximum. Absent means no limit. */
export function lowerIsStricter<Value extends number | undefined>(own: Value, peers: readonly Value[]): Value {
  return noLooser(own, peers, (value) => -(value ?? Infinity));
}

/** For a minimum, or a flag that turns a rule on. Absent means 0, or off. */
export function higherIsStricter<Value extends number | boolean | undefined>(
  own: Value,
  peers: readonly Value[],
): Value {
  return noLooser(own, peers, (value) => Number(value ?? 0));
}

function noLooser<Value>(own: Value, peers: readonly Value[], strictness: (value: Value) => number): Value {
  const loosest = peers.reduce((a, b) => (strictness(b) < strictness(a) ? b : a));
  return strictness(loosest) > strictness(own) ? loosest : own;
}

/** For a list of who may do something. Empty means anyone. */
export function fewerPeople(own: string[], peers: readonly string[][]): string[] {
  if (peers.some((names) => names.length === 0)) return own;
  const allowed = new Set(peers.flat());
  const common = own.filter((name) => allowed.has(name));
  return common.length > 0 ? common : [...allowed];
}
