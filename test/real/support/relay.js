/** Joins two sockets. An error on either ends both. */
export function relay(one, other) {
  for (const [from, to] of [
    [one, other],
    [other, one],
  ])
    from.on('error', () => to.destroy()).pipe(to);
}
