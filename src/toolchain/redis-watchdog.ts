/*
 * A process that stops the Redis whose id is its argument, once its own input closes. That happens however the owner
 * ends, SIGKILL included, which no handler in the owner could cover.
 */
process.stdin.resume().on("close", () => {
  for (const signal of ["SIGTERM", "SIGCONT"]) process.kill(Number(process.argv[2]), signal);
});
