import { WorkingData } from "../../dist/src/server/store/working-data.js";
import { until } from "./installation.mjs";

const QUIET_MS = 600;

/** Resolves once no subject is being reconciled or is due within a minute, and GitHub has had a quiet moment. */
export async function atRest({ github, database }, timeoutMs) {
  await github.webhooksAnswered();
  const isQuiet = () => Date.now() - (github.traffic.at(-1)?.at ?? 0) > QUIET_MS;
  const isBusy = (row) => row.or([row("lease", "is not", null), row("due_at", "<=", Date.now() + 60_000)]);
  const busy = () => database.sql.selectFrom("schedule").select("subject").where(isBusy).executeTakeFirst();
  const look = async () => isQuiet() && (await busy()) === undefined;
  await until("Planlock is at rest", look, timeoutMs);
}

/** Every request to GitHub's API from the start of `act` until Planlock is at rest again, 304s included. */
export async function requestsOf(it, act, timeoutMs) {
  await atRest(it, timeoutMs);
  const from = it.github.traffic.length;
  await act();
  await atRest(it, timeoutMs);
  return it.github.traffic.slice(from);
}

/** Has a server sweep now. The installation needs a long `PLANLOCK_SWEEP_SECONDS`. */
export async function swept({ database }, timeoutMs) {
  const data = new WorkingData(database);
  const visits = async () => JSON.stringify(await data.all("visits"));
  const before = await visits();
  await data.remove("lock", "sweep");
  await until("the sweep has ended", async () => (await visits()) !== before, timeoutMs);
}

/** Lines such as "3 GET /app", the most frequent first. */
export function byRoute(requests) {
  const counts = new Map();
  for (const { method, route } of requests)
    counts.set(`${method} ${route}`, (counts.get(`${method} ${route}`) ?? 0) + 1);
  return [...counts].toSorted(([, first], [, second]) => second - first).map(([route, count]) => `${count} ${route}`);
}

/** What each pull request shows. It differs after any write to its comments or checks that changes or adds one. */
export function shownOn(repo, pulls) {
  return pulls.map((pull) => JSON.stringify([pull.comments().map(({ body }) => body), repo.checkRuns(pull.head)]));
}
