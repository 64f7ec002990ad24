/* Shell commands that take a fixed amount of something, and end by themselves within a minute. */

export const MIB = 2 ** 20;

const program = (text: string) => `perl -e '${text}'`;
/** Unlike `x`, a read makes no second copy. */
const fill = (mebibytes: number, name = "held") => `open Z, "/dev/zero"; sysread Z, $${name}, ${mebibytes * MIB};`;
const MEMFD_CREATE = { x64: 319, arm64: 279 }[process.arch];

export const allocate = (mebibytes: number) => program(`${fill(mebibytes)} sleep 60`);
export const write = (mebibytes: number) => `head -c ${mebibytes * MIB} /dev/zero`;
export const sleepers = (count: number) => `for n in $(seq ${count}); do sleep 60 & done; wait`;

export const perl = {
  memfd: (mebibytes: number) =>
    program(
      `open F, ">&=", syscall(${MEMFD_CREATE}, $name = "held", 0); ${fill(1)} syswrite F, $held for 1..${mebibytes}; sleep 60`,
    ),
  threads: (count: number) => program(`use threads; threads->create(sub { sleep 60 }) for 1..${count}; sleep 60`),
  /** For half a second, its children share its pages. It also has a gibibyte that it never touches. */
  sharing: (mebibytes: number, children: number) =>
    program(
      `${fill(mebibytes)} open N, "/dev/null"; sysread N, $untouched, 2**30; for (1..${children}) { fork or last } select undef, undef, undef, 0.5; 1 while wait > 0`,
    ),
  growsWhenInterrupted: (first: number, more: number) =>
    program(
      `$| = 1; $SIG{INT} = sub { print "interrupt\\n" }; ${fill(first)} sleep 60; select undef, undef, undef, 0.5; ${fill(more, "more")} sleep 60`,
    ),
};
