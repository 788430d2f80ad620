// Preloaded into a gateway, with --expose-gc. On SIGUSR2 it collects garbage and prints what is left.
process.on("SIGUSR2", () => {
  gc!();
  // The second collection takes what the first one's finalizers let go.
  setImmediate(() => {
    gc!();
    process.stderr.write(`${JSON.stringify({ probe: process.memoryUsage() })}\n`);
  });
});
