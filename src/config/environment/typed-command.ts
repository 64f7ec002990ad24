/** A command as this user would type it: a checkout has npm's scripts, and no `planlock` on its `PATH`. */
export function typedCommand(name: "setup" | "start" | "doctor"): string {
  const throughNpm = ["setup", "start", "doctor"].includes(process.env.npm_lifecycle_event ?? "");
  if (!throughNpm) return `planlock ${name}`;
  return name === "start" ? "npm start" : `npm run ${name}`;
}
