import { shorten } from "../../domain/text/text.ts";
import { LISTED, UNKNOWN } from "../hcl/values.ts";
import { mayBeEqual } from "./locations.ts";
import type { StateIdentity } from "./state.ts";

const GAP = new RegExp(`[${UNKNOWN}${LISTED}]+`, "u");

/** Where a state is, for people to read. Discovery is given no secret, and a location holds no credential. */
export function addressOf({ location: [type = "", ...parts] }: StateIdentity): string {
  const shown = parts.filter((part) => part !== "" && part !== "default").map((part) => part.replace(/\?$/, ""));
  return shorten(`${type}:${shown.join("/")}`.split(GAP).join("…"), 300);
}

/** A location with `server` in place of what names its server. A server has many names, and a variable can give one. */
export function onServer([type = "", ...parts]: readonly string[], server: string): string[] {
  const [first = "", ...rest] = parts;
  switch (type) {
    case "s3":
    case "kubernetes":
    case "remote":
      return [type, server, ...rest];
    case "consul":
      return [type, server, server, ...rest.slice(1)];
    case "http":
    case "pg":
      return [type, first.replace(/^(\w+:\/\/)?[^/]*(?=\/)/, server), ...rest];
    default:
      return [type, ...parts];
  }
}

/** A state's type and name, each as the known texts between its gaps. Slashes and letter case are left out. */
export type StateName = readonly (readonly string[])[];

export function nameOf(state: StateIdentity): StateName {
  return onServer(state.withSecrets ?? state.location, "").map((part) =>
    part
      .replace(/\?$/, "")
      .replace(/%2f|(?<=^|\/)\.(?=\/)|\//gi, "")
      .toLowerCase()
      .split(GAP),
  );
}

export function isKnown(name: StateName): boolean {
  return name.every((texts) => texts.length === 1);
}

/** Whether two addresses could be spellings of one. Only the states themselves can tell. */
export function looksAlike(first: StateName, second: StateName): boolean {
  const hasUnknownType = [first, second].some(([type]) => type?.length !== 1);
  return hasUnknownType || first.every((texts, index) => mayBeEqual(texts, second[index] ?? [""]));
}
