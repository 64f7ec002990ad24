import pTimeout from "p-timeout";

/** The work is not stopped, so it must be harmless for it to finish late. */
export function within<T>(limitMs: number, work: Promise<T>): Promise<T> {
  return pTimeout(work, { milliseconds: limitMs, message: `No answer came within ${limitMs} ms.` });
}
