const REST_MS = 120;

/** Runs one at a time. Calls that come meanwhile share one more run, after a rest as long as the last took. */
export function coalesced(work) {
  let ready = Promise.resolve();
  let waiting = null;
  return () => {
    if (waiting) return waiting;
    let started;
    const run = ready.then(() => {
      waiting = null;
      started = performance.now();
      return work();
    });
    const rest = () =>
      new Promise((done) => setTimeout(done, Math.max(REST_MS, performance.now() - started)));
    ready = run.then(rest, rest);
    return (waiting = run);
  };
}

export function debounced(work, ms) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, ms);
  };
}
