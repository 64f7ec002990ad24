import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { isLoopback, restrictToLoopback } from "./loopback-guard.mjs";

const ELSEWHERE = "elsewhere.invalid";

/** Stand-ins for Node's modules that only record, so that nothing is sent even if the guard is wrong. */
function guardedFakes() {
  const passed: unknown[][] = [];
  const record = (...args: unknown[]): unknown => void passed.push(args);
  const resolver = () =>
    class {
      resolve4(...args: unknown[]) {
        return record(...args);
      }
    };
  const names = () => ({
    lookup: record,
    lookupService: record,
    resolve: record,
    reverse: record,
    Resolver: resolver(),
  });
  const destroyed: unknown[] = [];
  const socket = { connect: record, destroy: (error: unknown) => destroyed.push(error) };
  const datagrams = { send: record, connect: record };
  const dns = { ...names(), promises: names() };
  restrictToLoopback({ net: { Socket: { prototype: socket } }, dgram: { Socket: { prototype: datagrams } }, dns });
  return { passed, destroyed, socket, datagrams, dns };
}

test.each(["localhost", "LOCALHOST", "127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"])("%s is loopback", (host) => {
  expect(isLoopback(host)).toBe(true);
});

test.each([ELSEWHERE, "127.0.0.1.invalid", "localhost.invalid", "192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1"])(
  "%s is not loopback",
  (host) => expect(isLoopback(host)).toBe(false),
);

describe("a socket", () => {
  test.each([[[443, ELSEWHERE]], [[{ host: "192.0.2.1", port: 80 }]], [[[{ host: ELSEWHERE, path: null }, null]]]])(
    "fails before it connects to %j",
    async (args) => {
      const { socket, passed, destroyed } = guardedFakes();
      socket.connect(...args);
      await expect.poll(() => destroyed).toMatchObject([{ code: "ENOTLOOPBACK" }]);
      expect(passed).toEqual([]);
    },
  );

  test.each([[[80]], [[80, "127.0.0.1"]], [["/run/a.sock"]], [[{ port: 80 }]], [[[{ host: "localhost" }, null]]]])(
    "connects to %j",
    (args) => {
      const { socket, passed } = guardedFakes();
      socket.connect(...args);
      expect(passed).toEqual([args]);
    },
  );
});

test("look-ups and datagrams stay on this machine", async () => {
  const { dns, datagrams, passed } = guardedFakes();
  const refused = { code: "ENOTLOOPBACK" };
  expect(await new Promise((answer) => dns.lookup(ELSEWHERE, answer))).toMatchObject(refused);
  expect(await new Promise((answer) => dns.resolve("localhost", answer))).toMatchObject(refused);
  await expect(dns.promises.lookup(ELSEWHERE)).rejects.toMatchObject(refused);
  await expect(new dns.promises.Resolver().resolve4(ELSEWHERE)).rejects.toMatchObject(refused);
  expect(() => datagrams.send("text", 53, "192.0.2.1")).toThrow("only loopback");
  expect(passed).toEqual([]);

  dns.lookup("localhost");
  datagrams.send("text", 53, "127.0.0.1");
  expect(passed).toHaveLength(2);
});

test("the guard is in place here and in the Node processes that tests start", async () => {
  expect(Reflect.get(globalThis, Symbol.for("planlock.loopback-only"))).toBe(true);
  const child = await execa(process.execPath, ["--print", 'globalThis[Symbol.for("planlock.loopback-only")]']);
  expect(child.stdout).toBe("true");
});
