import type { ChildProcessByStdio } from "node:child_process";
import type { Readable } from "node:stream";
import { EngineFailure } from "./failure.ts";

export type EngineProcess = ChildProcessByStdio<null, Readable, Readable>;

const MAX_LINE = 4096;
/** A socket or a loopback port, and no certificate. */
const HANDSHAKE = /^1\|1\|(?:unix\|(\/[^|]+)|tcp\|((?:127\.0\.0\.1|\[::1\]):\d{1,5}))\|grpc\|?$/;

/** The gRPC address on the first line that an engine prints, as go-plugin has it. What follows goes to `rest`. */
export function awaitHandshake(
  child: EngineProcess,
  patienceMs: number,
  rest: (text: string) => void,
): Promise<string> {
  let timer: NodeJS.Timeout | undefined;
  return new Promise<string>((resolve, reject) => {
    let said = "";
    const printed = (line: string): EngineFailure =>
      new EngineFailure("printed", `${JSON.stringify(line.slice(0, MAX_LINE))} is not 1|1|unix|SOCKET|grpc`);
    function listen(text: string): void {
      said += text;
      const [line = "", ...others] = said.split("\n");
      if (others.length === 0 && said.length <= MAX_LINE) return;
      child.stdout.off("data", listen).on("data", rest);
      rest(others.join("\n"));
      const [, socket, port] = HANDSHAKE.exec(line.trim()) ?? [];
      if (socket !== undefined) resolve(`unix:${socket}`);
      else if (port !== undefined) resolve(`${port.startsWith("[") ? "ipv6" : "ipv4"}:${port}`);
      else reject(printed(line));
    }
    child.stdout.setEncoding("utf8").on("data", listen);
    child.on("error", (error) => reject(EngineFailure.from(error, "not-started")));
    child.on("close", (code, signal) => {
      const ending = `it ended with ${signal ?? `exit code ${code}`} before its handshake`;
      reject(said === "" ? new EngineFailure("crashed", ending) : printed(said));
    });
    timer = setTimeout(() => reject(new EngineFailure("hung", "no handshake came in time")), patienceMs);
  }).finally(() => clearTimeout(timer));
}
