import type { Context } from "hono";
import type { Services } from "../services.ts";
import type { Readable } from "./access.ts";
import { layout, type View } from "./layout.ts";

export const API_PATH = "/api/v1/console";
const REPOSITORY = "/repos/:owner/:repo";

export interface Visit {
  services: Services;
  context: Context;
  login: string;
  /** Every repository that the viewer may read. Show nothing of any other. */
  readable(): Promise<Readable[]>;
}

export type RepositoryVisit = Visit & Readable;

/** Undefined is "not found". */
type Respond<V> = (visit: V) => Promise<Response | undefined>;

/** Always a GET. Its handler runs only once the viewer is known to have `access`. */
export type ConsoleRoute = { path: string } & (
  | { access: "signed-in"; respond: Respond<Visit> }
  | { access: "read" | "write"; respond: Respond<RepositoryVisit> }
);

interface Page<V, Data> {
  path: string;
  /** All of it goes to the viewer, as the page's JSON. Undefined is "not found". */
  load(visit: V): Promise<Data | undefined>;
  render(data: Data, visit: V): View;
}

function twins<V extends Visit & Partial<Readable>, Data extends object>(
  path: string,
  page: Page<V, Data>,
): { path: string; respond: Respond<V> }[] {
  const asHtml: Respond<V> = async (visit) => {
    const data = await page.load(visit);
    return data && visit.context.html(layout(page.render(data, visit), { ...visit, path: visit.context.req.path }));
  };
  const asJson: Respond<V> = async (visit) => {
    const data = await page.load(visit);
    return data && Response.json(data);
  };
  return [
    { path, respond: asHtml },
    { path: API_PATH + (path === "/" ? "/repos" : path), respond: asJson },
  ];
}

/** A page for anyone who is signed in, and its JSON. */
export function sitePage<Data extends object>(page: Page<Visit, Data>): ConsoleRoute[] {
  return twins(page.path, page).map((twin) => ({ ...twin, access: "signed-in" }));
}

/** A page whose `path` continues `/repos/OWNER/REPO`, and its JSON. */
export function repositoryPage<Data extends object>(
  page: Page<RepositoryVisit, Data> & { access: "read" | "write" },
): ConsoleRoute[] {
  return twins(REPOSITORY + page.path, page).map((twin) => ({ ...twin, access: page.access }));
}

/** Any other response. Its `path` continues `/repos/OWNER/REPO`, under the JSON's path if `json` says so. */
export function repositoryEndpoint(endpoint: {
  path: string;
  json: boolean;
  access: "read" | "write";
  respond: Respond<RepositoryVisit>;
}): ConsoleRoute[] {
  return [{ ...endpoint, path: (endpoint.json ? API_PATH : "") + REPOSITORY + endpoint.path }];
}
