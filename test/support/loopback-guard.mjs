import { BlockList, isIP } from "node:net";

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8, "ipv4");
loopback.addAddress("::1", "ipv6");

export function isLoopback(host) {
  const family = isIP(host);
  return family === 0 ? host.toLowerCase() === "localhost" : loopback.check(host, `ipv${family}`);
}

function refusal(target) {
  return Object.assign(new Error(`Tests may reach only loopback addresses, not ${target}.`), { code: "ENOTLOOPBACK" });
}

/** The host in any form of `connect`'s arguments. A Unix socket has none, and a missing one means localhost. */
function hostOf(args) {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  if (typeof first === "object" && first !== null) return first.path ? undefined : first.host;
  return typeof second === "string" ? second : undefined;
}

/** Replaces a method with one that fails, as the method itself would, when `targetOf` names a target. */
function guard(owner, name, targetOf, fail) {
  const original = owner[name];
  function guarded(...args) {
    const target = targetOf(args);
    return target ? fail.call(this, refusal(target), args) : original.apply(this, args);
  }
  // util.promisify finds its hints for dns.lookup among these.
  for (const key of Object.getOwnPropertySymbols(original)) guarded[key] = original[key];
  owner[name] = guarded;
}

const outside = (host) => (typeof host === "string" && host !== "" && !isLoopback(host) ? host : undefined);
const callBack = (error, args) => process.nextTick(args.at(-1), error);
const reject = (error) => Promise.reject(error);

function raise(error) {
  throw error;
}

function destroy(error) {
  // While a socket is connecting, writes wait, so that they fail with this error and no other.
  this.connecting = true;
  process.nextTick(() => this.destroy(error));
  return this;
}

/** Takes the modules as arguments so that it can be tested over fakes, which send nothing if it is wrong. */
export function restrictToLoopback({ net, dns, dgram }) {
  guard(net.Socket.prototype, "connect", (args) => outside(hostOf(args)), destroy);

  for (const name of ["send", "connect"]) {
    guard(dgram.Socket.prototype, name, (args) => outside(args.slice(1).find((arg) => typeof arg === "string")), raise);
  }

  for (const [api, fail] of [
    [dns, callBack],
    [dns.promises, reject],
  ]) {
    // Looking up a literal address sends nothing, and listening on 0.0.0.0 does it.
    guard(api, "lookup", ([host]) => (isIP(host) === 0 ? outside(host) : undefined), fail);
    guard(api, "lookupService", ([host]) => outside(host), fail);
    // These ask a name server whatever the name is.
    for (const owner of [api, api.Resolver.prototype]) {
      const queries = Object.getOwnPropertyNames(owner).filter((name) => /^(resolve|reverse)/.test(name));
      for (const name of queries) guard(owner, name, ([host]) => `a name server (for ${host})`, fail);
    }
  }
}
