/** Aborts on the first SIGINT, SIGTERM or SIGHUP. A second signal ends the process at once. */
export function onInterrupt(): AbortSignal {
  const controller = new AbortController();
  let firstAt = Infinity;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(name, () => {
      // Under npm one Ctrl-C arrives twice, from the terminal and from npm, so a repeat within 500 ms is ignored.
      if (Date.now() - firstAt > 500) process.exit(1);
      firstAt = Math.min(firstAt, Date.now());
      controller.abort(new Error('interrupted'));
    });
  }
  return controller.signal;
}
