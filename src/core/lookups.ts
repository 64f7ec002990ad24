import { lastFound, plansOf, type Docket } from "./docket.ts";
import type { Situation } from "./situation.ts";

/** The people and teams, beside reviewers, that the rules will ask about. */
export function lookups(docket: Docket): { logins: string[]; teams: string[] } {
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
