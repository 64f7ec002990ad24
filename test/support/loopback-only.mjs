// NODE_OPTIONS loads this into every test process, and into the Node processes that they start.
import dgram from "node:dgram";
import dns from "node:dns";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import { restrictToLoopback } from "./loopback-guard.mjs";

restrictToLoopback({ net, dns, dgram });
syncBuiltinESMExports();

/** Lets a test see that the guard is in place without trying it. */
globalThis[Symbol.for("planlock.loopback-only")] = true;
