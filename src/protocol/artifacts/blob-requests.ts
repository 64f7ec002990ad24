import { z } from "zod";
import { Lease, RunId } from "../runs/messages.ts";

/**
 * How a worker reaches the database's blobs: at `RUNS_PATH/blobs/<kind>/<run id>`, with the worker token.
 * - A PUT carries one piece of sealed bytes. A blob's pieces go in order, each to any server.
 * - A GET, of a bundle only, is answered with the bytes and `BYTES_HEADER`, or else with `NotInDatabase`.
 * Each good answer has a shape of its own, so that no page from a proxy passes for "stored" or for "missing".
 */
export const BLOBS_PATH = "/blobs";

const MIB = 1024 * 1024;
/** As much as nginx takes in one request by default. */
export const PIECE_BYTES = MIB;
/** As stored: compressed and sealed. */
export const MAX_BUNDLE_BYTES = { database: 128 * MIB, s3: 2048 * MIB };

export const WorkerBlobName = z.object({ kind: z.enum(["bundle", "diff", "log", "errored-state"]), id: RunId });

/** Holds a `PutRequest` or a `GetRequest` as JSON. Proxies log a query, and a lease is a secret. */
export const REQUEST_HEADER = "planlock-request";
/** The whole length. A body that is shorter was cut off, by the network or by a fault of the database. */
export const BYTES_HEADER = "planlock-bytes";

/** Where a request's body belongs in a blob. Each attempt to store one invents an `upload`. */
export const Part = z.object({ upload: z.uuid(), position: z.int().nonnegative(), last: z.boolean() });
export type Part = z.infer<typeof Part>;

export const GetRequest = z.object({ lease: Lease.optional() });

export const PutRequest = GetRequest.extend({
  ttlMs: z
    .number()
    .positive()
    .max(2 ** 48)
    .nullable(),
  unlessPresent: z.boolean().optional(),
  what: z.union([Part, z.object({ storedIn: z.string().regex(/^s3:\/\/[ -~]{1,2000}$/) })]),
});
export type PutRequest = z.infer<typeof PutRequest>;

export const PutReply = z.object({ received: z.int() });

/** The bucket that it went to, or null when there is no such blob. */
export const NotInDatabase = z.object({ storedIn: z.string().nullable() });
