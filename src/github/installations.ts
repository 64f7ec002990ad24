import { z } from "zod";
import type { Repository } from "../core/repository.ts";
import type { GitHubApp } from "./app.ts";

export async function installationIds(app: GitHubApp): Promise<number[]> {
  const Installations = z.array(z.object({ id: z.int(), suspended_at: z.string().nullish() }));
  const installations = await app.api.list("GET /app/installations", {}, Installations);
  return installations.filter(({ suspended_at }) => !suspended_at).map(({ id }) => id);
}

export async function repositoriesOf(
  app: GitHubApp,
  installationId: number,
): Promise<(Repository & { pushedAt: string })[]> {
  const Listed = z.object({
    id: z.int(),
    name: z.string(),
    owner: z.object({ login: z.string() }),
    pushed_at: z.string().nullish(),
    archived: z.boolean().optional(),
  });
  const Page = z.object({ repositories: z.array(Listed) }).transform((page) => page.repositories);
  const listed = await app.installation(installationId).list("GET /installation/repositories", {}, Page);
  return listed
    .filter(({ archived }) => archived !== true)
    .map(({ id, name, owner, pushed_at }) => ({
      id,
      installationId,
      owner: owner.login,
      name,
      pushedAt: pushed_at ?? "",
    }));
}
