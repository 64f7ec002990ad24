// Upgrades real installations of an earlier commit to this checkout, as docs/guides/upgrade.md says to.
import { upgradeServers } from "./servers.mjs";
import { upgradeSingleMachine } from "./single-machine.mjs";

const [earlierCli, ...chosen] = process.argv.slice(2);
const say = (line) => console.log(`  ${line}`);
const CASES = {
  postgres: () => upgradeServers(earlierCli, "postgres", say),
  embedded: () => upgradeServers(earlierCli, "embedded", say),
  start: () => upgradeSingleMachine(earlierCli, say),
};

for (const name of chosen.length > 0 ? chosen : Object.keys(CASES)) {
  if (!Object.hasOwn(CASES, name)) throw new Error(`The cases are ${Object.keys(CASES).join(", ")}.`);
  console.log(`${name}:`);
  await CASES[name]();
}
