import pg from "pg";
import { DatabaseFault, type FaultKind } from "./faults.ts";
import { handshakeFault } from "./postgres-pool.ts";

/** By the start of the SQLSTATE, as "PostgreSQL Error Codes" in its manual lists them. */
const KINDS: [string, FaultKind][] = [
  ["08", "unreachable"],
  ["25006", "read-only"],
  ["25P03", "unreachable"],
  ["28", "login"],
  ["3D000", "missing"],
  ["42501", "forbidden"],
  ["53100", "full"],
  ["53200", "slow"],
  ["53300", "connections"],
  ["55P03", "slow"],
  ["57014", "slow"],
  ["57P", "unreachable"],
  ["58030", "full"],
  ["XX001", "damaged"],
  ["XX002", "damaged"],
];

function kindOf(error: unknown): FaultKind | undefined {
  if (!(error instanceof pg.DatabaseError)) return "unreachable";
  return KINDS.find(([start]) => error.code?.startsWith(start))?.[1];
}

export function connectFault(error: unknown): DatabaseFault {
  return new DatabaseFault(handshakeFault(error) ?? kindOf(error) ?? "unreachable", error);
}

/** Undefined when the statement itself is at fault. */
export function queryFault(error: unknown): DatabaseFault | undefined {
  const kind = error instanceof TypeError || error instanceof RangeError ? undefined : kindOf(error);
  return kind && new DatabaseFault(kind, error);
}
