export type ImportTables = Record<never, never>;

export async function up(): Promise<void> {}
