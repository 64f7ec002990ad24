import type { Services } from "../services.ts";

export type UpgradeServices = Pick<Services, "database" | "redis" | "log"> & {
  settings: Pick<Services["settings"], "keys" | "leaseMs">;
};
