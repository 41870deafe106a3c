// A set of hashes that all threads share, so that each content is stored once although they work apart.
// It keeps 32 bits of each hash beside its place. A false "already claimed" is possible and harmless:
// no layer then holds that content, and the file goes into the snapshot's own tar.

export type Claims = Int32Array;

export function createClaims(most: number): Claims {
  return new Int32Array(new SharedArrayBuffer(4 * (2 * most + 16)));
}

/** Whether this is the first claim of a hash. */
export function claim(claims: Claims, sha256: string): boolean {
  const mark = Number.parseInt(sha256.slice(8, 16), 16) | 0 || 1;
  for (let place = Number.parseInt(sha256.slice(0, 8), 16); ; place++) {
    const held = Atomics.compareExchange(claims, place % claims.length, 0, mark);
    if (held === 0 || held === mark) return held === 0;
  }
}
