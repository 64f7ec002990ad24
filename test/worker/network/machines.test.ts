import { chmod, copyFile, mkdir } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { which } from "../../../src/toolchain/which.ts";
import { scratch } from "../support/bench.ts";
import { SANDBOXES } from "../support/sandboxes.ts";

/**
 * Makes a machine of its own, in new namespaces, with a peer behind a veth. Both listen on 7001 and 7002. Its
 * /dev/net/tun has the mode `$1`, and the project and its programs are where any user can read them.
 */
const MACHINE = `set -e
mode=$1 root=$2; shift 2
mount -t tmpfs tmpfs /dev/net && mknod -m "$mode" /dev/net/tun c 10 200
mount --rbind . "$root/project"
listen='for (const port of [7001, 7002]) require("net").createServer((socket) => socket.destroy()).listen(port, () => port === 7002 && console.log())'
exec 3< <(exec unshare --net node -e "$listen"); peer=$!
exec 4< <(exec node -e "$listen"); own=$!
trap 'kill $peer $own' EXIT
read -r <&3; read -r <&4
ip link set lo up
ip link add near type veth peer name far netns $peer
ip address add 10.0.2.1/24 dev near; ip address add 2001:db8::1/64 dev near nodad; ip link set near up
printf '%s\\n' 'address add 10.0.2.2/24 dev far' 'address add 2001:db8::2/64 dev far nodad' 'link set far up' | nsenter -t $peer -n ip -batch -
cd "$root/project"
"$@" 3<&- 4<&-`;

const AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
const WITHOUT_NET_ADMIN = ["setpriv", "--bounding-set=-net_admin"];

async function trial(orders: object, launcher: string[] = [], tunMode = "666"): Promise<string> {
  const root = await scratch();
  await chmod(root, 0o755);
  for (const name of ["project", "bin", "data"]) await mkdir(join(root, name));
  await copyFile(process.execPath, join(root, "bin/node"));
  // Conda's build finds its libraries beside it.
  const prefix = join(which("bwrap", process.env.PATH!)!, "../..");
  await mkdir(join(root, "bwrap"));
  const env = { PATH: `${root}/bin:${root}/bwrap/bin:/usr/sbin:/usr/bin:/sbin:/bin` };
  const program = ["node", "test/worker/network/trial.mjs", JSON.stringify({ dataDir: join(root, "data"), ...orders })];
  const script = `mount --rbind "$0" "$2/bwrap"\n${MACHINE}`;
  const args = ["--mount", "--net", "bash", "-c", script, prefix, tunMode, root, ...launcher, ...program];
  return (await execa("unshare", args, { env, extendEnv: false })).stdout.trim();
}

const reach = (...targets: string[]) =>
  targets.map((target) => `if (: 3<>/dev/tcp/${target}); then printf 'open '; else printf 'closed '; fi`).join("\n");

test.each([...SANDBOXES.map((kind) => [kind, "root", []]), ["bubblewrap", "an ordinary user", AS_NOBODY]])(
  "under %s, as %s, another machine is reached, and a denied port is not",
  async (kind, _, launcher) => {
    const setting = { deny: ["10.0.2.2:7002", "[2001:db8::2]:7002", "127.0.0.1:7002"] };
    // 10.0.2.2 is also the name that slirp4netns gives the machine by default.
    const hosts = ["10.0.2.2", "2001:db8::2", "10.0.2.1", "2001:db8::1", "127.0.0.1", "::1"];
    const script = `${reach(...hosts.flatMap((host) => [`${host}/7001`, `${host}/7002`]))}\necho $UID`;
    const uid = kind === "user" ? "6\\d{4}" : launcher === AS_NOBODY ? "65534" : "0";
    expect(await trial({ kind, setting, script }, launcher)).toMatch(new RegExp(`^(open closed ){6}${uid}$`));
  },
);

test("no `allow` opens the names that slirp4netns has for the machine", async () => {
  const setting = { allow: ["0.0.0.0/0", "::/0"] };
  const script = reach("198.51.100.2/7001", "fd00::2/7001", "fd00::7/7001");
  expect(await trial({ kind: "bubblewrap", setting, script })).toBe("closed closed closed");
});

test.each([
  ["user", WITHOUT_NET_ADMIN, /lacks NET_ADMIN.*`cap_add`/],
  ["bubblewrap", AS_NOBODY, /`slirp4netns` failed.*Permission denied.*let the worker open `\/dev\/net\/tun`/],
])(
  "where %s cannot enforce the limit it is refused, unless the operator chose `network: host`",
  async (kind, launcher, cause) => {
    const script = reach("127.0.0.1/7001");
    const [problem, choice] = (await trial({ kind, setting: {}, script }, launcher, "600")).split("\n");
    expect([problem, choice]).toEqual([expect.stringMatching(cause), expect.stringContaining("set `network: host`")]);
    expect(await trial({ kind, setting: "host", script }, launcher, "600")).toBe("open");
  },
);
