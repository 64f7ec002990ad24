import { fromJSON, type MethodDefinition } from "@grpc/proto-loader";
import type { EngineRequest, Json, LogLevel, RunRequest } from "./engine.ts";

/** Terragrunt's engine protocol. Only numbers and types travel, so replies and requests that agree share a message. */

/** Without this variable an engine was started by hand, and not by a host that will speak to it. */
export const COOKIE = { name: "engine", value: "terragrunt" };

/**
 * A header of Planlock's own. A host that sends it, and gets it back, interrupts the engine's process alone.
 * Otherwise an interrupt goes to the whole process group, as it does from a terminal.
 */
export const FORWARDS_INTERRUPTS = "planlock-forwards-interrupts";

const field = (id: number, type: string): { id: number; type: string } => ({ id, type });
const map = (id: number, type: string): { id: number; type: string; keyType: string } => ({
  ...field(id, type),
  keyType: "string",
});
const streaming = (requestType: string) => ({ requestType, responseType: "Reply", responseStream: true, comment: "" });
const repeated = { ...field(4, "string"), rule: "repeated" };

const definitions = fromJSON(
  {
    nested: {
      proto: {
        nested: {
          Engine: { methods: { Init: streaming("Request"), Run: streaming("Run"), Shutdown: streaming("Request") } },
          Request: { fields: { meta: map(1, "Packed"), workingDir: field(2, "string"), env: map(3, "string") } },
          Run: {
            fields: {
              meta: map(1, "Packed"),
              workingDir: field(2, "string"),
              command: field(3, "string"),
              args: repeated,
              env: map(6, "string"),
            },
          },
          Reply: {
            oneofs: { kind: { oneof: ["stdout", "stderr", "exit", "log"] } },
            fields: {
              stdout: field(1, "Text"),
              stderr: field(2, "Text"),
              exit: field(3, "Exit"),
              log: field(4, "Log"),
            },
          },
          Text: { fields: { content: field(1, "string") } },
          Exit: { fields: { code: field(1, "int32") } },
          Log: { fields: { level: field(1, "int32"), content: field(2, "string") } },
          /** A `google.protobuf.Any` that holds a `google.protobuf.Value`, whose string holds JSON. */
          Packed: { fields: { typeUrl: field(1, "string"), value: field(2, "Value") } },
          Value: { fields: { json: field(3, "string") } },
        },
      },
    },
  },
  { defaults: true },
);

export type Method = "Init" | "Run" | "Shutdown";

/** Decoding has held a message to the schema above, so zod would only slow two starts for each call of the binary. */
export interface WireRequest extends Omit<EngineRequest, "meta">, Partial<Pick<RunRequest, "command" | "args">> {
  meta: Record<string, { typeUrl: string; value: { json: string } | null }>;
}

export interface WireReply {
  stdout?: { content: string } | null;
  stderr?: { content: string } | null;
  exit?: { code: number } | null;
  log?: { level: number; content: string } | null;
}

type Service = Record<Method, MethodDefinition<WireRequest, WireReply>>;

function isService(definition: unknown): definition is Service {
  return typeof definition === "object" && definition !== null && "Run" in definition;
}

const service: unknown = definitions["proto.Engine"];
if (!isService(service)) throw new Error("The schema has no service.");
export const SERVICE: Service = service;

export type Reply =
  | { kind: "stdout" | "stderr"; text: string }
  | { kind: "log"; level: LogLevel; text: string }
  | { kind: "exit"; code: number };

const LEVELS: readonly LogLevel[] = ["debug", "debug", "info", "warn", "error"];

export function encodeReply(reply: Reply): WireReply {
  if (reply.kind === "exit") return { exit: { code: reply.code } };
  if (reply.kind === "log") return { log: { level: LEVELS.lastIndexOf(reply.level), content: reply.text } };
  return { [reply.kind]: { content: reply.text } };
}

/** Undefined for a kind of reply that a later protocol may add. */
export function decodeReply({ stdout, stderr, exit, log }: WireReply): Reply | undefined {
  if (stdout) return { kind: "stdout", text: stdout.content };
  if (stderr) return { kind: "stderr", text: stderr.content };
  if (exit) return { kind: "exit", code: exit.code };
  return log ? { kind: "log", level: LEVELS[log.level] ?? "info", text: log.content } : undefined;
}

export function encodeRequest(request: EngineRequest): WireRequest {
  const typeUrl = "type.googleapis.com/google.protobuf.Value";
  const meta = Object.entries(request.meta).map(([key, value]) => [
    key,
    { typeUrl, value: { json: JSON.stringify(value) } },
  ]);
  return { ...request, meta: Object.fromEntries(meta) };
}

export function decodeRequest({ meta, workingDir, env, command = "", args = [] }: WireRequest): RunRequest {
  const values = Object.entries(meta).map(([key, { value }]): [string, Json] => [
    key,
    JSON.parse(value?.json ?? "null"),
  ]);
  return { meta: Object.fromEntries(values), workingDir, env, command, args };
}
