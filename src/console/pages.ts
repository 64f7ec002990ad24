import { homePage } from "./pages/home.ts";
import type { ConsoleRoute } from "./route.ts";

/** Everything that the console serves to people who are signed in. The tests of access go through this list. */
export const ROUTES: readonly ConsoleRoute[] = [homePage].flat();
