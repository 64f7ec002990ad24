export type BlobTables = Record<never, never>;

export async function up(): Promise<void> {}
