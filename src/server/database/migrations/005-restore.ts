export type RestoreTables = Record<never, never>;

export async function up(): Promise<void> {}
