import { lastFound, plansOf, type Docket } from "./docket.ts";
import type { Situation } from "./situation.ts";

export interface Lookups {
  logins: string[];
  teams: string[];
  reviews: boolean;
}

/** Reviews bear only on plans and commands. Only a pass queues a plan, so none can turn up while GitHub is being read. */
function heedsReviews(docket: Docket): boolean {
  return (
    plansOf(docket).length > 0 ||
    docket.runs.some(({ task }) => task.kind !== "discover") ||
    docket.commands.some(({ progress }) => progress.kind !== "answered")
  );
}

/** The people and teams, beside reviewers, that the rules will ask about, and whether they will ask about reviews. */
export function lookups(docket: Docket): Lookups {
  const commanders = docket.commands
    .filter(({ progress }) => progress.kind === "pending" || progress.kind === "applying")
    .map(({ author }) => author);
  const overriders = [
    ...plansOf(docket).flatMap(({ allowedBy }) => allowedBy ?? []),
    ...docket.freezeOverrides.map(({ by }) => by),
  ];
  const names = (lastFound(docket)?.stacks ?? []).flatMap(({ rules }) => [...rules.approvers, ...rules.appliers]);
  return {
    logins: [...new Set([...commanders, ...overriders])],
    teams: [...new Set(names.filter((name) => name.includes("/")))],
    reviews: heedsReviews(docket),
  };
}

/**
 * The docket can change while GitHub is being read. Someone who was not looked up must not be refused for it,
 * so commands wait for the next pass.
 */
export function knowsEveryone({ docket, facts }: Situation): boolean {
  const { logins, teams } = lookups(docket);
  return (
    logins.every((login) => facts.people.has(login)) &&
    [...facts.people.values()].every((person) => teams.every((team) => person.teams.has(team)))
  );
}
