// Runs in a sandbox. Each argument is PROTOCOL,HOST,PORT, and it prints what each answered. `own` is a port to listen on.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer } from "node:net";

async function ask(protocol, host, port) {
  if (protocol === "own") {
    await once(createServer((socket) => socket.end("own")).listen(port, host), "listening");
    return ask("tcp", host, port);
  }
  const signal = AbortSignal.timeout(20_000);
  if (protocol === "tcp") return once(connect(port, host), "data", { signal });
  const socket = createSocket(host.includes(":") ? "udp6" : "udp4");
  const answer = once(socket, "message", { signal });
  socket.send("?", port, host, (error) => error && socket.emit("error", error));
  return answer;
}

const answers = [];
for (const [protocol, host, port] of process.argv.slice(2).map((target) => target.split(","))) {
  const refusal = ({ code }) => (["ECONNREFUSED", "EPERM"].includes(code) ? "refused" : code);
  answers.push(await ask(protocol, host, Number(port)).then(([answer]) => String(answer), refusal));
}
process.stdout.write(answers.join(" "), () => process.exit(0));
