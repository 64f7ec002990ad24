import type { Problem } from "../src/domain/text/problem.ts";

/** A fault that can be explained to people. Its `problem` is safe to publish. */
export class ExplainedFault extends Error {
  readonly problem: Problem;

  constructor(summary: string, remedy: string) {
    super(summary);
    this.problem = { summary, remedy };
  }
}

/** The `code` of a system error, such as "ENOENT". */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** As much of an error as the process log may hold. Its message can quote a tool's output, a value or a token. */
export function faultName(error: unknown): string {
  if (!(error instanceof Error)) return "unknown";
  return errorCode(error) ?? errorCode(error.cause) ?? error.name;
}

export async function unlessMissing<T>(operation: Promise<T>): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}
