import { expect, test } from "vitest";
import { appGrants } from "../../../src/config/manifest.ts";
import { EVENTS } from "../../../src/server/webhooks/events.ts";
import { EVENTS as PUBLISHED_EVENTS, GIT_PERMISSION, ROUTES } from "../../support/github/stand-in.ts";
import { githubSources } from "./sources.ts";

const source = [...githubSources().values()].join("\n");
const used = new Set([...source.matchAll(/"((?:GET|POST|PATCH|PUT|DELETE) \/[^"]*)"/g)].map(([, route]) => route));
const known = new Map(ROUTES.map(({ method, route, permission }) => [`${method} ${route}`, permission]));

test("app.yml subscribes to exactly the events that the server handles", () => {
  expect(appGrants().events).toEqual([...EVENTS]);
});

test("app.yml asks for exactly the permissions that the routes and events in use need", () => {
  expect([...used].filter((route) => !known.has(route))).toEqual([]);
  const needs = [
    ...[...used].map((route) => known.get(route)),
    ...EVENTS.map((name) => PUBLISHED_EVENTS[name].permission),
    GIT_PERMISSION,
  ];
  const least = {};
  for (const [name, level] of needs.filter(Boolean).map((need) => need.split(":")))
    if (least[name] !== "write") least[name] = level;
  expect(appGrants().permissions).toEqual(least);
});
