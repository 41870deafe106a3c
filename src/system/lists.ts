/** The top folders of a workspace. There is always a first, which gives the workspace its path. */
export type Roots = [string, ...string[]];

export function mapRoots([first, ...rest]: Roots, change: (root: string, index: number) => string): Roots {
  return [change(first, 0), ...rest.map((root, index) => change(root, index + 1))];
}

export function addTo<K, V>(groups: Map<K, V[]>, key: K, item: V): void {
  const group = groups.get(key);
  if (group) group.push(item);
  else groups.set(key, [item]);
}
