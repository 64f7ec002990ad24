import { auditPage } from "./pages/audit.ts";
import { holdsPage } from "./pages/holds.ts";
import { homePage } from "./pages/home.ts";
import { inventoryPage } from "./pages/inventory.ts";
import { planPage } from "./pages/plan.ts";
import { pullPage } from "./pages/pull.ts";
import { queuePage } from "./pages/queue.ts";
import { repositoryHome } from "./pages/repository.ts";
import { latestLog, logEndpoint, runPage } from "./pages/run.ts";
import type { ConsoleRoute } from "./route.ts";

/** Everything that the console serves to people who are signed in. The tests of access go through this list. */
export const ROUTES: readonly ConsoleRoute[] = [
  homePage,
  queuePage,
  repositoryHome,
  pullPage,
  planPage,
  runPage,
  logEndpoint,
  latestLog,
  holdsPage,
  inventoryPage,
  auditPage,
].flat();
