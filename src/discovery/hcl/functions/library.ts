import { combinations, FAILS, HERE, isCollection, MAX_OPTIONS, plain } from "../values.ts";
import { stringsIn, union, type Values } from "../values.ts";
import { approximate } from "./approximate.ts";
import { Arguments, type Builtin, FAILURE, type FunctionContext, UNDECIDED } from "./arguments.ts";
import { COLLECTIONS } from "./collections.ts";
import { ENCODINGS } from "./encodings.ts";
import { FORMATS } from "./format.ts";
import { NUMBERS } from "./numbers.ts";
import { atAnyCheckoutPath, PATHS } from "./paths.ts";
import { REGEXES } from "./regex.ts";
import { onSegments } from "./segments.ts";
import { TEXTS } from "./text.ts";

const ON_TEXT = new Map(Object.entries({ ...TEXTS, ...REGEXES }));
const BUILTINS = new Map([
  ...ON_TEXT,
  ...Object.entries({ ...PATHS, ...COLLECTIONS, ...NUMBERS, ...FORMATS, ...ENCODINGS }),
]);

/** These read no file, and their values are not worked out. The last row is the words of a type. */
const NOT_WORKED_OUT = new Set(
  `base64gunzip base64gzip base64sha256 base64sha512 bcrypt chunklist cidrcontains cidrhost cidrnetmask cidrsubnet
  cidrsubnets convert csvdecode ephemeralasnull formatdate issensitive log matchkeys parseint plantimestamp pow rsadecrypt
  signum textdecodebase64 textencodebase64 timeadd timecmp timestamp transpose urldecode uuid uuidv5 yamlencode try can
  list map object optional set tuple`.split(/\s+/),
);

/** Their results say nothing of the paths that they were given, which a provider may still be handed. */
const HIDES_PATHS = /^(md5|sha\d+|\w+encode)$/;

/** The functions that Terraform, OpenTofu and Terragrunt share, but for those that read files. Undefined for any other. */
export function applyFunction(name: string, args: readonly Values[], context: FunctionContext): Values | undefined {
  const builtin = BUILTINS.get(name);
  if (builtin === undefined) return NOT_WORKED_OUT.has(name) ? approximate(name, args, context) : undefined;
  const [least, most] = builtin;
  if (args.length < least || args.length > most) return FAILS;
  if (HIDES_PATHS.test(name)) for (const values of args) context.mention(values);
  const choices = choicesOf(args);
  if (choices === undefined) return approximate(name, args, context);
  const results = choices.map((choice) => {
    context.budget.spend(
      choice.reduce<number>((sum, value) => sum + 1 + (typeof value === "string" ? value.length / 64 : 0), 0),
    );
    const result = onSegments(name, choice, context.checkout) ?? applyOnce(name, builtin, choice, context);
    if (result !== undefined) return result;
    const chosen = choice.map((value) => [value]);
    return approximate(name, chosen, context);
  });
  const [only = FAILS] = results;
  return results.length === 1 ? only : union(results);
}

/** Every way to take one value for each argument, unless they are too many. */
function choicesOf(args: readonly Values[]): Values[] | undefined {
  const count = args.reduce((product, values) => product * values.length, 1);
  if (count === 1) return [args.flat()];
  const most = args.some((values) => values.some(isCollection)) ? 8 : MAX_OPTIONS;
  return count > most || args.length > 32 ? undefined : combinations(args);
}

function applyOnce(name: string, [, , apply]: Builtin, choice: Values, context: FunctionContext): Values | undefined {
  // A null may have a type that the function does not take.
  if (choice.includes(null)) context.mayFail();
  const attempt = (values: Values): Values | undefined => {
    try {
      return apply(new Arguments(values, context)).map((value) =>
        typeof value === "string" ? value.normalize() : value,
      );
    } catch (error) {
      if (error === FAILURE) return FAILS;
      if (error === UNDECIDED) return undefined;
      throw error;
    }
  };
  if (!ON_TEXT.has(name)) return attempt(choice);
  const result = atAnyCheckoutPath(choice, context.checkout, attempt);
  return result && name !== "basename" ? keepPaths(choice, result, context) : result;
}

/** What is made from `path.module` is still a path. Where that cannot be marked, the path is taken as read. */
function keepPaths(choice: Values, result: Values, context: FunctionContext): Values {
  const marked = choice.filter((value) => typeof value === "string" && value.includes(HERE));
  const [[subject], [text]] = [choice, result];
  if (marked.length === 0 || stringsIn(result).length === 0) return result;
  if (marked.length === 1 && typeof subject === "string" && subject.lastIndexOf(HERE) === 0 && typeof text === "string")
    return [HERE + plain(text)];
  context.mention(marked);
  return result;
}
