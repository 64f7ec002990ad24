import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** A failure whose message says all that the user needs, so it is shown without a stack trace. */
export class SetUpError extends Error {
  name = "SetUpError";
}
