import { z } from "zod";
import type { GitHubApp } from "../client/app.ts";
import { unlessMissing } from "../client/failures.ts";

const Grants = z.object({ permissions: z.record(z.string(), z.string()), events: z.array(z.string()) });
export type Grants = z.infer<typeof Grants>;

const AppGrants = Grants.extend({
  name: z.string(),
  slug: z.string(),
  html_url: z.string(),
  owner: z.object({ login: z.string(), type: z.string() }).partial().nullable(),
});
export type AppGrants = z.infer<typeof AppGrants>;

const InstallationGrants = Grants.extend({
  id: z.int(),
  /** An enterprise has a slug in place of a login. */
  account: z.object({ login: z.string(), slug: z.string() }).partial().nullable(),
  target_type: z.string(),
  html_url: z.string(),
  suspended_at: z.string().nullish(),
});
export type InstallationGrants = z.infer<typeof InstallationGrants>;

const Hook = z.object({ url: z.string(), content_type: z.string() }).partial();
export type Hook = z.infer<typeof Hook>;

/** What the App asks for. */
export function readAppGrants({ api }: GitHubApp): Promise<AppGrants> {
  return api.call("GET /app", {}, AppGrants);
}

/** What each owner has accepted, which lags behind until they agree to a change. */
export function readInstallationGrants({ api }: GitHubApp): Promise<InstallationGrants[]> {
  return api.list("GET /app/installations", {}, z.array(InstallationGrants));
}

export async function readHook({ api }: GitHubApp): Promise<Hook> {
  return (await unlessMissing(api.call("GET /app/hook/config", {}, Hook))) ?? {};
}
