import { z } from "zod";
import { Lease } from "../runs/messages.ts";
import { OpenedNote } from "./apply-note.ts";
import { GrantedKeys } from "./run-keys.ts";

/**
 * How a worker reaches storage: under `RUNS_PATH/blobs`, with its token.
 * - `PUT bundle/<plan id>` carries one piece of a bundle, or is answered with a `SignedUpload` to the bucket.
 * - `GET bundle/<plan id>` is answered with the bytes and `BYTES_HEADER`, or else with `NoBundleReply`.
 * - `PUT parcel/<name>` carries one piece of a file from the outbox. The server that gets the last one opens it.
 * - `PUT apply-note` carries a `SealedNote` from a dead worker's directory.
 * Pieces go in order, each to any server. Each good answer has a shape of its own, so that no page from a proxy passes
 * for "stored" or for "missing".
 */
export const BLOBS_PATH = "/blobs";

const MIB = 1024 * 1024;
/** As much as nginx takes in one request by default. */
export const PIECE_BYTES = MIB;
/** As stored: compressed and sealed. */
export const MAX_BUNDLE_BYTES = { database: 128 * MIB, s3: 2048 * MIB };

/** Holds the request as JSON. Proxies log a query, and a lease is a secret. */
export const REQUEST_HEADER = "planlock-request";
/** The whole length. A body that is shorter was cut off, by the network or by a fault of the store. */
export const BYTES_HEADER = "planlock-bytes";

/** Where a request's body belongs in a whole. Each attempt to send one invents an `upload`. */
export const Part = z.object({ upload: z.uuid(), position: z.int().nonnegative(), last: z.boolean() });
export type Part = z.infer<typeof Part>;

/** The length and SHA-256 of what is to go to the bucket. */
export const Fixed = z.object({ bytes: z.int().positive(), digest: z.string().regex(/^[0-9a-f]{64}$/) });
export type Fixed = z.infer<typeof Fixed>;

export const GetBundleRequest = z.object({ lease: Lease });
export const PutBundleRequest = z.object({ lease: Lease, what: z.union([Part, Fixed]) });

/** `lease` is known only to the worker that did the run. */
export const ParcelRequest = z.object({ lease: Lease.optional(), what: Part });

export const PieceReply = z.object({ received: z.int() });

export const SignedUpload = z.object({ url: z.url(), headers: z.record(z.string(), z.string()) });
export type SignedUpload = z.infer<typeof SignedUpload>;

export const NoBundleReply = z.object({ kind: z.enum(["missing", "altered", "unreadable"]) });

/** The answer to a parcel's last piece. `unstored` says why its files could not be stored. */
export const ParcelReply = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("opened"), reported: z.boolean(), unstored: z.string().nullable() }),
  z.object({ kind: z.literal("unreadable") }),
]);
export type ParcelReply = z.infer<typeof ParcelReply>;

/** `keys` are the apply's, with which its worker's successor seals what it salvages. */
export const NoteReply = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("opened"), note: OpenedNote, keys: GrantedKeys.nullable() }),
  z.object({ kind: z.literal("foreign") }),
]);
export type NoteReply = z.infer<typeof NoteReply>;
