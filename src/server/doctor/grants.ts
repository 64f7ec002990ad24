import { appGrants } from "../../config/manifest.ts";
import { code } from "../../domain/text/text.ts";
import type { AppGrants, Grants, InstallationGrants } from "../github/accounts/grants.ts";
import { failed, passed, warning, type Finding } from "./finding.ts";

const LEVELS = ["read", "write", "admin"];
/** A personal account has none to grant. */
const ORGANIZATION_PERMISSIONS = ["members"];
/** GitHub sends these to an App with `checks: write`, subscribed or not. */
const CHECK_EVENTS = ["check_run", "check_suite"];

function beyond(one: Grants["permissions"], other: Grants["permissions"]): [string, string][] {
  return Object.entries(one).filter(([name, level]) => LEVELS.indexOf(level) > LEVELS.indexOf(other[name] ?? ""));
}

function listed(permissions: readonly [string, string][]): string {
  return permissions.map(([name, level]) => code(`${name}: ${level}`)).join(", ");
}

/** What of app.yml is missing, in words. Empty when nothing is. */
function shortfall({ permissions, events }: Grants, isPersonal: boolean): string {
  const needs = appGrants();
  const ungranted = beyond(needs.permissions, permissions).filter(
    ([name]) => !isPersonal || !ORGANIZATION_PERMISSIONS.includes(name),
  );
  const heard = [...events, ...(permissions.checks === "write" ? CHECK_EVENTS : [])];
  const unheard = needs.events.filter((event) => !heard.includes(event));
  return [
    ...(ungranted.length === 0 ? [] : [`the permission${ungranted.length > 1 ? "s" : ""} ${listed(ungranted)}`]),
    ...(unheard.length === 0 ? [] : [`the event${unheard.length > 1 ? "s" : ""} ${unheard.map(code).join(", ")}`]),
  ].join(" and ");
}

/** An App of the first release has no `statuses: read`, and works without it until a required check is a status. */
function lack(subject: string, grants: Grants, isPersonal: boolean, remedy: string): Finding | undefined {
  const lacking = shortfall(grants, isPersonal);
  if (lacking === "") return undefined;
  const withStatuses = {
    permissions: { statuses: "read", ...grants.permissions },
    events: [...grants.events, "status"],
  };
  if (shortfall(withStatuses, isPersonal) !== "") return failed(`${subject} lacks ${lacking}.`, remedy);
  return warning(`${subject} lacks ${lacking}, so it misses required checks that are commit statuses.`, remedy);
}

export function settingsUrl({ owner, slug }: AppGrants, gitUrl: string): string {
  return `${gitUrl}${owner?.type === "Organization" ? `/organizations/${owner.login}` : ""}/settings/apps/${slug}`;
}

export function judgeApp(app: AppGrants, gitUrl: string): Finding[] {
  const page = `${settingsUrl(app, gitUrl)}/permissions`;
  const spare = beyond(app.permissions, appGrants().permissions);
  return [
    lack(code(app.name), app, false, `Add that at ${page}. Each installation must then accept it.`) ??
      passed(`${code(app.name)} asks for every permission and event in app.yml.`),
    ...(spare.length === 0
      ? []
      : [warning(`It has ${listed(spare)}, which it does not need.`, `Lower that at ${page}.`)]),
  ];
}

export function accountOf({ account, id }: InstallationGrants): string {
  return code(account?.login ?? account?.slug ?? String(id));
}

function judgeInstallation(installation: InstallationGrants): Finding {
  const [subject, page] = [`The installation on ${accountOf(installation)}`, installation.html_url];
  if (installation.suspended_at) return failed(`${subject} is suspended.`, `Its owner can unsuspend it at ${page}.`);
  const remedy = `Once the App asks for that, its owner must accept it at ${page}.`;
  return (
    lack(subject, installation, installation.target_type === "User", remedy) ?? passed(`${subject} has accepted them.`)
  );
}

export function judgeInstallations(app: AppGrants, installations: readonly InstallationGrants[]): Finding[] {
  if (installations.length > 0) return installations.map(judgeInstallation);
  return [failed("The App is not installed anywhere.", `Install it at ${app.html_url}/installations/new.`)];
}
