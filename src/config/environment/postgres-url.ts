import { code } from "../../domain/text/text.ts";

/** What is wrong with `DATABASE_URL`, and the remedy. It quotes nothing that could be part of a password. */
export class BadAddress extends Error {}

/** As libpq names them, with the variable that stands in for each. */
export const PARAMETERS = {
  host: "PGHOST",
  port: "PGPORT",
  user: "PGUSER",
  password: "PGPASSWORD",
  dbname: "PGDATABASE",
  options: "PGOPTIONS",
  application_name: "PGAPPNAME",
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  channel_binding: "PGCHANNELBINDING",
};

/** Planlock has its own time limits and encoding, and one host to choose from. The last is for another client. */
const IGNORED = [
  ["connect_timeout", "keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"],
  ["client_encoding", "target_session_attrs", "uselibpqcompat"],
].flat();
const KNOWN = [...Object.keys(PARAMETERS), "ssl", ...IGNORED];

/** A `%` that begins no escape shows that the text was not encoded, so it then counts as it stands. */
export function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** A password may hold a `?`, and a parameter's value an `@`. */
function splitOffQuery(text: string): [string, string] {
  const known = text.search(new RegExp(`\\?(${KNOWN.join("|")})=`));
  const start = text.indexOf("?", text.lastIndexOf("@", known === -1 ? Infinity : known) + 1);
  return start === -1 ? [text, ""] : [text.slice(0, start), text.slice(start + 1)];
}

function queryParameters(query: string): [string, string][] {
  return query.split("&").flatMap((pair): [string, string][] => {
    const [, name = "", value = ""] = /^([^=]*)=?(.*)$/s.exec(pair) ?? [];
    if (pair === "" || IGNORED.includes(name)) return [];
    if (name === "ssl") return [["sslmode", ["false", "0"].includes(value) ? "disable" : "require"]];
    if (KNOWN.includes(name)) return [[name, percentDecoded(value)]];
    // A misspelt `sslmode` must not go unnoticed.
    const named = /^\w+$/.test(name) && !/@|password=/.test(query) ? `the parameter ${code(name)}` : "a parameter";
    const list = Object.keys(PARAMETERS).map(code).join(", ");
    throw new BadAddress(`It has ${named}, which Planlock does not know. It knows ${list}.`);
  });
}

/**
 * The parameters that a `postgres://` address sets. The password ends at the last `@`, so it may be pasted in as it
 * is. A URL parser would take all that follows a `/`, `?` or `#` in it for something that can be shown in a log.
 */
export function parametersOf(url: string): Map<string, string> {
  const [place, query] = splitOffQuery(url.slice(url.indexOf("://") + "://".length));
  const at = place.lastIndexOf("@");
  const [, user = "", password = ""] = /^([^:]*):?(.*)$/s.exec(place.slice(0, Math.max(at, 0))) ?? [];
  const [, authority = "", dbname = ""] = /^([^/]*)\/?(.*)$/s.exec(place.slice(at + 1)) ?? [];
  if (authority.includes(",")) throw new BadAddress("It has several hosts. Give one name that follows the primary.");
  const [, ipv6, name = "", port = ""] = /^(?:\[(.*)\]|([^:]*)):?(.*)$/s.exec(authority) ?? [];
  const parts = Object.entries({ user, password, host: ipv6 ?? name, port, dbname });
  const decoded = parts.map(([key, value]): [string, string] => [key, percentDecoded(value)]);
  return new Map([...decoded, ...queryParameters(query)].filter(([, value]) => value !== ""));
}
