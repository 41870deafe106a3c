// Whether the keys that should open a remote copy do. An age header shows how many keys it is for, but not which.

import type { Context } from "../call/context.js";
import { countKeys, openHeader } from "../keys/age.js";
import { isExported } from "../keys/backup.js";
import { readFacts } from "../keys/facts.js";
import { readKeyFile } from "../keys/file.js";
import { backupNotice } from "../keys/index.js";
import type { FullKeyring } from "../keys/keyring.js";
import { readRecipients } from "../keys/recipients.js";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { isSamePlace } from "../system/same-place.js";
import type { LocalFile } from "./names.js";

/** Halfway through a change of keys, a snapshot and its layers can be for different ones. */
export function requireSettledKeys({ store, keys }: Context): void {
  const pending = readFacts(keys.identity).pending.find((change) => isSamePlace(change.store, store));
  if (!pending) return;
  const hint = `finish it with ws-archive key ${pending.command}, then push`;
  throw new WsArchiveError("KEY_UNSETTLED", "a change of the store's keys is unfinished", hint);
}

/** Without a keyring, only the numbers of keys are compared. */
export async function isLayerForSameKeys(
  { keys }: Context,
  keyring: FullKeyring | undefined,
  snapshot: LocalFile,
  layer: LocalFile,
): Promise<boolean> {
  // A recipient that was added twice is in a header twice.
  const expected = Math.min(countKeys(snapshot.header), 1 + (await readRecipients(keys.identity)).length);
  if (countKeys(layer.header) < expected) return false;
  for (const key of (await keyring?.unlock())?.pairs ?? []) {
    if (await openHeader(snapshot.header, [key])) return (await openHeader(layer.header, [key])) !== undefined;
  }
  return true;
}

/** Once this machine is gone, an offloaded file is worth only as much as a key that is somewhere else. */
export function requireKeyElsewhere({ keys }: Context, files: LocalFile[]): void {
  const isBackedUp = isExported(readKeyFile(keys.identity));
  if (isBackedUp || (backupNotice(keys) === undefined && files.every((file) => countKeys(file.header) > 1))) return;
  throw new WsArchiveError(
    "KEY_NOT_BACKED_UP",
    `the key ${quote(keys.identity)} is on this machine alone, and no remote copy can be read without it`,
    "back it up with ws-archive key export FILE and keep that file elsewhere, or add a second key with ws-archive key add",
    { paths: [keys.identity] },
  );
}
