import { posix } from "node:path";

/** Which projects Atlantis 0.47 plans by itself. It shares no code, and no method, with Planlock's matching. */

function inName(pattern: string, name: string): boolean {
  if (pattern === "") return name === "";
  if (pattern[0] === "*") return inName(pattern.slice(1), name) || (name !== "" && inName(pattern, name.slice(1)));
  if (name === "") return false;
  if (pattern[0] === "[") {
    const end = pattern.indexOf("]");
    const negated = pattern[1] === "^";
    const listed = pattern.slice(negated ? 2 : 1, end).includes(name[0]);
    return listed !== negated && inName(pattern.slice(end + 1), name.slice(1));
  }
  return (pattern[0] === "?" || pattern[0] === name[0]) && inName(pattern.slice(1), name.slice(1));
}

/** A last `**` needs something below it in .dockerignore, and does not in doublestar. */
function inPath([first, ...rest]: string[], parts: string[], doublestar: boolean): boolean {
  if (first === undefined) return parts.length === 0;
  if (first !== "**") return parts.length > 0 && inName(first, parts[0]) && inPath(rest, parts.slice(1), doublestar);
  if (rest.length === 0) return doublestar || parts.length > 0;
  return [...parts, ""].some((_, skipped) => inPath(rest, parts.slice(skipped), doublestar));
}

const partsOf = (path: string) => (path === "." ? [] : path.split("/"));
const isDir = (pattern: string, dir: string) => inPath(partsOf(pattern), partsOf(dir), true);
const clean = (...parts: string[]) => posix.join(...parts).replace(/\/$/, "");

export function isModified(dir: string, patterns: string[], file: string): boolean {
  const parts = file.split("/");
  let matched = false;
  for (const written of patterns.map((each) => each.trim())) {
    const pattern = clean(dir, written.replace(/^!/, "")).split("/");
    if (parts.some((_, last) => inPath(pattern, parts.slice(0, last + 1), false))) matched = !written.startsWith("!");
  }
  return matched;
}

const DEFAULTS = ["**/*.tf*", "**/*.tofu", "**/*.tofu.json", "**/terragrunt.hcl", "**/.terraform.lock.hcl"];
const DISCOVERED = /(\.(tf|tfvars|tofu)(\.json)?|(^|\/)(terragrunt|\.terraform\.lock)\.hcl)$/;

function owner(file: string): string {
  const parts = partsOf(posix.dirname(file));
  if (parts.at(-1) === "env") return clean(".", ...parts.slice(0, -1));
  return clean(".", ...(parts.includes("modules") ? parts.slice(0, parts.indexOf("modules")) : parts));
}

/** `configured` are the directories with configuration. Atlantis also tries to plan others, and fails there. */
export function projectsOf(config, configured: string[]) {
  return (config.projects ?? []).flatMap((project) => {
    const dir = clean(".", project.dir);
    return configured.filter((each) => isDir(dir, each)).map((each) => ({ ...project, dir: each }));
  });
}

export function autoplanned(config, configured: string[], changed: string[]): string[] {
  const projects = projectsOf(config, configured);
  const listed = projects
    .filter(({ autoplan }) => autoplan?.enabled !== false)
    .filter(({ dir, autoplan }) => changed.some((file) => isModified(dir, autoplan?.when_modified ?? DEFAULTS, file)))
    .map(({ dir, workspace }) => `${dir} ${workspace ?? "default"}`);
  const { mode = "auto", ignore_paths: ignored = [] } = config.autodiscover ?? {};
  const discovering = mode === "enabled" || (mode === "auto" && (config.projects ?? []).length === 0);
  const discovered = new Set(discovering ? changed.filter((file) => DISCOVERED.test(file)).map(owner) : []);
  const others = [...discovered]
    .filter((dir) => configured.includes(dir) && !projects.some((project) => project.dir === dir))
    .filter((dir) => !ignored.some((pattern) => isDir(pattern, dir)));
  return [...listed, ...others.map((dir) => `${dir} default`)].toSorted((a, b) => (a < b ? -1 : 1));
}
