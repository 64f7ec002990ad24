import type { Services } from "../../../src/demo/github/api/call.ts";
import type { CheckRunRecord, RepositoryRecord } from "../../../src/demo/github/records.ts";
import type { FullRepository } from "./driving/repository.ts";
import type { FaultRequest } from "./faults.ts";
import type { Misbehaviour } from "./misbehaviour.ts";
import type { RateLimiter } from "./rate-limits.ts";
import type { Replicas } from "./replicas.ts";

/** What the full stand-in has besides the demo's `Services`. */
export interface FullServices extends Services {
  readonly misbehaviour: Misbehaviour;
  readonly replicas: Replicas;
  readonly limiter: RateLimiter | undefined;
  /** By lower-case `org/slug`, then by lower-case login. */
  readonly teams: Map<string, Map<string, "active" | "pending">>;
  /** For what people do through git and the API. */
  readonly driver: (repository: RepositoryRecord) => FullRepository;
  readonly checkWritten: (repository: RepositoryRecord, run: CheckRunRecord) => void;
}

/** What its route handlers get besides the demo's `Call`. */
export type Extras = FullServices & { readonly request: FaultRequest };
