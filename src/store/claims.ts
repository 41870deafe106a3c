// For a workspace that needs layers, a copy of its record's snapshots outside its folder. While that folder is away,
// they count as missing and so keep their layers. A claim is not synced: losing it loses only that protection.
import { join } from "node:path";
import * as fs from "../system/fs.js";
import { claimsFolder, encodeId } from "./layout.js";

export const claimFile = (store: string, id: string): string => join(claimsFolder(store), encodeId(id));

/** The caller holds the workspace's lock, or the store's exclusive one. */
export function setClaim(store: string, id: string, snapshots: { layers: string[] }[]): void {
  const file = claimFile(store, id);
  if (snapshots.every(({ layers }) => layers.length === 0)) {
    if (fs.exists(file)) fs.unlink(file);
    return;
  }
  const text = JSON.stringify(snapshots);
  try {
    if (fs.ifPresent(() => fs.readFile(file).toString()) === text) return;
    fs.mkdirs(claimsFolder(store), 0o700);
    fs.writeFile(file, text, "w", 0o600);
  } catch {
    // A full disk must not stop a deletion that would free it.
  }
}
