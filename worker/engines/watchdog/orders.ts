import { z } from "zod";
import { Breach, type LimitOrders } from "../../limits/limit-orders.ts";

type Isolation =
  | { kind: "none" }
  /** `launcher` goes before `program`. It must `exec` it, and keep its descriptors. Among `options`, `--file` takes a path. */
  | { kind: "bubblewrap"; program: string; options: readonly string[]; launcher?: readonly string[] }
  | { kind: "user"; uid: number; setpriv: string };

export type Confinement = Isolation & {
  limits?: LimitOrders;
  /** It stays in the worker, which calls it once a command that passed a limit has ended. */
  onBreach?: (breach: Breach, savesState: boolean) => void;
};

export interface WatchdogOrders {
  file: string;
  args: readonly string[];
  cwd: string;
  /** All of the binary's, and no other process's. Nothing is inherited. */
  environment: Readonly<Record<string, string>>;
  confinement: Confinement;
  /** Both are appended to, which keeps the disk space reserved in them, and what an engine writes meanwhile. */
  stdoutFile: string;
  stderrFile: string;
  /** Listened on while the binary lives, so that no clean-up removes the directory under it. */
  socket: string;
  graceMs: number;
  /** An apply: at a limit it is interrupted, where any other command is killed. */
  savesState?: boolean;
}

const ProgramExit = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("exited"), code: z.int() }),
  z.object({ kind: z.literal("killed") }),
  z.object({ kind: z.literal("not-launched"), reason: z.string() }),
]);
export type ProgramExit = z.infer<typeof ProgramExit>;

/** The watchdog answers orders with two lines: the program's `pid`, and later its `exit`. */
export const WatchdogMessage = z.object({
  pid: z.int().min(2).optional(),
  /** `escaped` says that a process of the run could not be ended. */
  exit: ProgramExit.or(z.object({ kind: z.literal("escaped") })).optional(),
  breach: Breach.optional(),
});
export type WatchdogMessage = z.infer<typeof WatchdogMessage>;
