/** The candidates that `word` may be a mistyping or a part of, closest first. Case is ignored. */
export function nearest(word: string, candidates: Iterable<string>): string[] {
  const wanted = word.toLowerCase();
  const allowed = Math.max(1, Math.min(3, Math.floor(wanted.length / 3)));
  return [...candidates]
    .map((candidate) => ({ candidate, cost: costOf(wanted, candidate.toLowerCase(), allowed) }))
    .filter(({ cost }) => cost <= allowed)
    .sort((a, b) => a.cost - b.cost)
    .map(({ candidate }) => candidate);
}

function costOf(a: string, b: string, allowed: number): number {
  const edits = Math.abs(a.length - b.length) > allowed ? Number.POSITIVE_INFINITY : countEdits(a, b);
  const overlaps = Math.min(a.length, b.length) >= 3 && (a.includes(b) || b.includes(a));
  return overlaps ? Math.min(edits, allowed) : edits;
}

/** Insertions, deletions, replacements and swaps of neighbours. */
function countEdits(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  const at = (i: number, j: number): number => rows[i]?.[j] ?? Number.POSITIVE_INFINITY;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const replace = at(i - 1, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1);
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : replace;
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, replace, swap));
    }
  }
  return at(a.length, b.length);
}
