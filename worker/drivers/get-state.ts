import { get as getPlainly } from "node:http";
import { get as getSecurely, type RequestOptions } from "node:https";

/*
 * A program that makes one GET and prints the body. It runs in the sandbox, since a pull request chooses the address,
 * and it is copied there alone, so it imports nothing of Planlock's.
 */

export interface StateRequest {
  url: string;
  options: Pick<RequestOptions, "headers" | "auth" | "ca" | "cert" | "key" | "rejectUnauthorized">;
}

function fail(reason: string): never {
  console.error(reason);
  process.exit(1);
}

const { url, options }: StateRequest = JSON.parse(process.env.PLANLOCK_REQUEST ?? "");
const get = url.startsWith("https:") ? getSecurely : getPlainly;
get(url, { ...options, agent: false, timeout: 15_000 }, (response) => {
  if (response.statusCode === 404 || response.statusCode === 204) process.exit(0);
  if (response.statusCode !== 200) fail(`The backend answered ${response.statusCode}.`);
  response.on("error", () => fail("The backend's answer was cut off.")).pipe(process.stdout);
})
  .on("timeout", () => fail("The backend fell silent."))
  .on("error", () => fail("The backend could not be reached."));
