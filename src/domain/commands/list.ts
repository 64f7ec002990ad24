import type { CommandName } from "./command.ts";
import type { CommandDefinition } from "./definition.ts";
import { ABANDON } from "./definitions/abandon.ts";
import { ACCEPT_STATE } from "./definitions/accept-state.ts";
import { ALLOW_DESTROY } from "./definitions/allow-destroy.ts";
import { APPLY } from "./definitions/apply.ts";
import { CANCEL } from "./definitions/cancel.ts";
import { HELP } from "./definitions/help.ts";
import { OVERRIDE_FREEZE } from "./definitions/override-freeze.ts";
import { PLAN } from "./definitions/plan.ts";
import { PROBE } from "./definitions/probe.ts";
import { PROMOTE } from "./definitions/promote.ts";
import { UNLOCK } from "./definitions/unlock.ts";

/** Every comment command, in the order of the help table. */
export const COMMANDS: { [Name in CommandName]: CommandDefinition<Name> } = {
  plan: PLAN,
  apply: APPLY,
  "allow-destroy": ALLOW_DESTROY,
  abandon: ABANDON,
  "accept-state": ACCEPT_STATE,
  unlock: UNLOCK,
  promote: PROMOTE,
  probe: PROBE,
  "override-freeze": OVERRIDE_FREEZE,
  cancel: CANCEL,
  help: HELP,
};
