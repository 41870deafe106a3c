// The workspaces that a command that discards is given: each by its id or its path, and never by a guess.

import type { Context } from "../call/context.js";
import { givenPath } from "../call/given.js";
import { matchEnclosing, noSuchWorkspace } from "../catalog/names.js";
import { selectExactly } from "../catalog/resolve.js";
import { codeOf, WsArchiveError } from "../report/errors.js";
import { quote, quoteSome } from "../report/text.js";
import { ownersOf } from "../store/checkouts.js";
import { isWorkspaceId, workspaceFolder } from "../store/layout.js";
import { readWorkspace, type Workspace } from "../store/records.js";
import type { Remnant } from "../store/remnants.js";
import * as fs from "../system/fs.js";

/** These commands make no store. Without one, no name means a workspace. */
export function hasStore({ store }: Context, names: string[] = []): boolean {
  const isThere = fs.exists(store);
  if (!isThere && names[0] !== undefined) throw noSuchWorkspace(names[0], []);
  return isThere;
}

/**
 * All are found before anything is done to one. A path that several workspaces were archived from is refused: taken
 * to mean the newest, a repeated command would take the next one too. With `orLive`, it means the checkout around it.
 */
export async function findNamed(
  context: Context,
  all: Workspace[],
  names: string[],
  { remnants = [], orLive = false }: { remnants?: Remnant[]; orLive?: boolean } = {},
): Promise<Workspace[]> {
  const ids = new Set<string>();
  for (const name of names) {
    const isId =
      all.some(({ id }) => id === name) ||
      remnants.some(({ workspaceId }) => workspaceId === name) ||
      (isWorkspaceId(name) && fs.exists(workspaceFolder(context.store, name)));
    const [owner, ...more] = orLive && !isId ? ownersAround(all, givenPath(name)) : [];
    ids.add(isId ? name : owner && more.length === 0 ? owner.id : await idOfPath(context, all, name, remnants));
  }
  return [...ids].map((id) => all.find((known) => known.id === id) ?? readWorkspace(context.store, id));
}

function ownersAround(all: Workspace[], path: string): Workspace[] {
  const owners = ownersOf(all, path);
  return owners.length > 0 ? owners : [matchEnclosing(all, path)?.workspace ?? []].flat();
}

async function idOfPath(context: Context, all: Workspace[], name: string, remnants: Remnant[]): Promise<string> {
  const path = givenPath(name);
  const ids = new Set(remnants.filter(({ paths }) => paths.includes(path)).map(({ workspaceId }) => workspaceId));
  for (const { id, missing } of all) if (missing.some(({ paths }) => paths.includes(path))) ids.add(id);
  try {
    const { workspace, others } = await selectExactly(context, name);
    for (const id of [workspace.id, ...others]) ids.add(id);
  } catch (error) {
    if (ids.size === 0 || codeOf(error) !== "NO_SUCH_WORKSPACE") throw error;
  }
  if (ids.size === 1) return [...ids][0] as string;
  const message = `several workspaces were archived from ${quote(path)}: ${quoteSome([...ids], 5)}`;
  throw new WsArchiveError("AMBIGUOUS", message, "name the one that you mean by its id");
}
