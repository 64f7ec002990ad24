import type { ModuleAccess } from "../../src/protocol/runs.ts";

type Rewrite = [from: string, to: string];

/** Each is two variables, which every git process reads one by one. */
const MAX_REWRITES = 1500;

const NAME_CHARACTERS = "-_.0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ".split("");

/** How another repository's name can go on from a listed one, the likeliest first. */
const CONTINUATIONS = [
  ...new Set(["-", "_", ".", ".gith", ...NAME_CHARACTERS, ...NAME_CHARACTERS.map((next) => `.git${next}`)]),
];
const LIKELIEST = 4;

/**
 * Git rewrites by the longest matching prefix, in exact case. So all of the host's HTTP addresses go to the proxy,
 * which compares names properly and sends the unlisted ones back. Nothing can send git back to SSH: there, each
 * way in which a longer name can go on is rewritten to itself.
 */
function rewrites({ gitUrl, repositories }: Omit<ModuleAccess, "token">, proxyUrl: string): Rewrite[] {
  const { hostname, origin } = new URL(gitUrl);
  const names = [...new Set(repositories.flatMap((name) => [name, name.toLowerCase()]))];
  const room = Math.max(0, Math.floor(MAX_REWRITES / names.length) - 4);
  const short = Math.min(LIKELIEST, Math.floor(room / 2));
  // Both binaries turn `git@host:` into `ssh://`, so only a submodule still has that spelling.
  const spellings = [
    { start: `ssh://git@${hostname}/`, continuations: CONTINUATIONS.slice(0, room - short) },
    { start: `git@${hostname}:`, continuations: CONTINUATIONS.slice(0, short) },
  ];
  const byPrefix = new Map<string, string>([[`${origin}/`, `${proxyUrl}/`]]);
  for (const { start, continuations } of spellings) {
    for (const name of names) for (const rest of continuations) byPrefix.set(start + name + rest, start + name + rest);
    // These go last, since one listed name may continue another.
    for (const name of names.flatMap((each) => [each, `${each}.git`]))
      byPrefix.set(start + name, `${proxyUrl}/${name}`);
  }
  return [...byPrefix];
}

/** Settings that send git to the proxy. They are variables, so that no file holds its address. */
export function gitEnvironment(access: Omit<ModuleAccess, "token">, proxyUrl: string): Record<string, string> {
  const settings = rewrites(access, proxyUrl);
  const environment: Record<string, string> = { GIT_CONFIG_COUNT: String(settings.length) };
  for (const [index, [from, to]] of settings.entries()) {
    environment[`GIT_CONFIG_KEY_${index}`] = `url.${to}.insteadOf`;
    environment[`GIT_CONFIG_VALUE_${index}`] = from;
  }
  return environment;
}
