import { test } from "vitest";
import { upgradeWorkersDisk } from "./earlier-disk.mjs";
import { upgradeServers } from "./servers.mjs";

// `npm run test:upgrade` runs this for the embedded database and `npm start` too.
test("a working installation of the last release that kept its records in Redis is upgraded, and loses nothing", () =>
  upgradeServers(process.env.PLANLOCK_TEST_EARLIER_CLI, "postgres", () => {}));

test("the unsaved states on the disks of that release's workers are delivered by a worker without PLANLOCK_KEY", () =>
  upgradeWorkersDisk(process.env.PLANLOCK_TEST_EARLIER_CLI));
