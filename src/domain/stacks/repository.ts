import { z } from "zod";

export const Repository = z.object({ id: z.int(), installationId: z.int(), owner: z.string(), name: z.string() });
export type Repository = z.infer<typeof Repository>;
