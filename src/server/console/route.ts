import type { Context } from "hono";
import type { Services } from "../services.ts";
import type { RepositoryAccess } from "./access.ts";
import { layout, type View } from "./layout.ts";

export const API_PATH = "/api/v1/console";
const REPOSITORY = "/repos/:owner/:repo";

export interface PageRequest {
  services: Services;
  context: Context;
  login: string;
  /** Every repository that the viewer may read. Show nothing of any other. */
  readable(): Promise<RepositoryAccess[]>;
}

export type RepositoryRequest = PageRequest & RepositoryAccess;

/** Undefined is "not found". */
type Respond<V> = (request: V) => Promise<Response | undefined>;

/** Always a GET. Its handler runs only once the viewer is known to have `access`. */
export type ConsoleRoute = { path: string } & (
  | { access: "signed-in"; respond: Respond<PageRequest> }
  | { access: "read" | "write"; respond: Respond<RepositoryRequest> }
);

interface Page<V, Data> {
  path: string;
  /** All of it goes to the viewer, as the page's JSON. Undefined is "not found". */
  load(request: V): Promise<Data | undefined>;
  render(data: Data, request: V): View;
}

function htmlAndJson<V extends PageRequest, Data extends object>(
  path: string,
  page: Page<V, Data>,
): { path: string; respond: Respond<V> }[] {
  const asHtml: Respond<V> = async (request) => {
    const [{ context }, data] = [request, await page.load(request)];
    return data && context.html(layout(page.render(data, request), { ...request, path: context.req.path }));
  };
  const asJson: Respond<V> = (request) => page.load(request).then((data) => data && Response.json(data));
  return [
    { path, respond: asHtml },
    { path: API_PATH + (path === "/" ? "/repos" : path), respond: asJson },
  ];
}

/** A page for anyone who is signed in, and its JSON. */
export function sitePage<Data extends object>(page: Page<PageRequest, Data>): ConsoleRoute[] {
  return htmlAndJson(page.path, page).map((route) => ({ ...route, access: "signed-in" }));
}

/** A page whose `path` continues `/repos/OWNER/REPO`, and its JSON. */
export function repositoryPage<Data extends object>(
  page: Page<RepositoryRequest, Data> & { access: "read" | "write" },
): ConsoleRoute[] {
  return htmlAndJson(REPOSITORY + page.path, page).map((route) => ({ ...route, access: page.access }));
}

/** Any other response. Its `path` continues `/repos/OWNER/REPO`, under the JSON's path if `json` says so. */
export function repositoryEndpoint(endpoint: {
  path: string;
  json: boolean;
  access: "read" | "write";
  respond: Respond<RepositoryRequest>;
}): ConsoleRoute[] {
  return [{ ...endpoint, path: (endpoint.json ? API_PATH : "") + REPOSITORY + endpoint.path }];
}
