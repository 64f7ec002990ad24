import { basename } from "node:path";
import type { Engine } from "./engine.ts";

/** The host's own choice of file wins when it is that product, which is how a pinned version gets through. */
function engineFor(binary: string): Engine {
  return {
    run: (request, call) =>
      call.exec({ ...request, command: basename(request.command) === binary ? request.command : binary }),
  };
}

export const openTofuEngine: Engine = engineFor("tofu");
export const terraformEngine: Engine = engineFor("terraform");
