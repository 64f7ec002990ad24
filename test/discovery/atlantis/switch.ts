import { readFile, writeFile } from "node:fs/promises";

export const repos = (planOnly: boolean) => [{ match: "acme/*", plan_only: planOnly, atlantis_commands: true }];

/** As an operator does it: by editing their file and starting the server again. */
export async function setPlanOnly({ shared, servers: [server] }, planOnly: boolean) {
  const settings = JSON.parse(await readFile(shared.PLANLOCK_CONFIG, "utf8"));
  await writeFile(shared.PLANLOCK_CONFIG, JSON.stringify({ ...settings, repos: repos(planOnly) }));
  await server.end();
  await server.start();
}
