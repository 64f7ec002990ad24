import { z } from "zod";

export const DEFAULT_POOL = "default";
export const PoolName = z.string().regex(/^[a-z0-9][a-z0-9_-]{0,39}$/);
