import { connect } from "node:net";
import { messageOf } from "../../../src/domain/text/text.ts";
import type { Call, Program } from "../../../src/engine/engine.ts";
import { EngineFailure, isFailure } from "../../../src/engine/failure.ts";
import { listen, send, ToBridge } from "./relay-protocol.ts";

/** The bridge's end. When the worker dies, a program that is running still gets to end in order. */
export async function relay(address: string, request: Program, call: Call): Promise<number> {
  const socket = connect(address);
  const programs: Promise<void>[] = [];
  const ending: { result: number | EngineFailure } = { result: new EngineFailure("crashed", "its worker has gone") };
  const closed = listen(socket, ToBridge, (message) => {
    if (message.kind === "exit") ending.result = message.code;
    else if (message.kind === "failed") {
      ending.result = new EngineFailure(isFailure(message.failure) ? message.failure : "crashed", message.detail);
    } else if (message.kind === "exec") {
      const ended = call.exec(message).catch(messageOf);
      programs.push(ended.then((result) => send(socket, { kind: "ended", id: message.id, result })));
    } else void call[message.kind](message.text);
  });
  const interrupt = (): void => void send(socket, { kind: "interrupt" });
  void send(socket, { kind: "run", ...request, args: [...request.args] });
  if (call.signal.aborted) interrupt();
  else call.signal.addEventListener("abort", interrupt);
  await closed;
  await Promise.all(programs);
  if (typeof ending.result === "number") return ending.result;
  throw ending.result;
}
