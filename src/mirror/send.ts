import { beginPhase, type Context } from "../call/context.js";
import type { FullKeyring } from "../keys/keyring.js";
import { damaged, WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import type { LayerChecks } from "../snapshot/verify.js";
import { totalSize } from "../store/sizes.js";
import type { Work } from "../system/threads/work.js";
import { blame, faultOfFile, requireSound } from "./checks.js";
import type { LocalFile } from "./names.js";
import { remoteFault } from "./objects.js";
import type { Remote } from "./remote.js";
import { forEachFile, isSameAs } from "./transfer.js";

export interface Sending {
  context: Context;
  remote: Remote;
  /** The size of each object that the remote had, by name. */
  present: Map<string, number>;
  /** Absent if the key is locked or missing. Files then go up unchecked, and replace nothing. */
  keyring: FullKeyring | undefined;
  verify: boolean;
  /** Whether the local copies are to be deleted afterwards. */
  frees: boolean;
  /** The layers that have been verified. */
  layers: LayerChecks;
  /** The names of the files that went up. */
  sent: Set<string>;
  /** Why a file is not in the remote, by name. */
  faults: Map<string, WsArchiveError>;
}

export async function sendFiles(sending: Sending, files: LocalFile[]): Promise<void> {
  const { remote, present, verify, sent, faults } = sending;
  const there = new Set(files.filter(({ name, size }) => present.get(name) === size));
  await inPhase(sending, "compare", verify ? [...there] : [], async (file, work) => {
    if ((await isSound(sending, file)) && (await differs(sending, file, work))) there.delete(file);
  });
  const lacking = files.filter((file) => !there.has(file));
  await inPhase(sending, "upload", lacking, (file, work) => sendFile(sending, file, work));
  await inPhase(sending, "compare", verify ? lacking.filter(({ name }) => sent.has(name)) : [], async (file, work) => {
    if (!(await differs(sending, file, work))) return;
    const message = `${quote(remote.url + file.name)} did not read back as it was sent; the local copy stays`;
    faults.set(file.name, new WsArchiveError("DAMAGED", message, "check the remote, then push again with --verify"));
  });
}

export function localFault(error: unknown, path: string): WsArchiveError {
  const hint = "if the remote has a copy, move this file out of the store and pull";
  return blame(faultOfFile(error), quote(path), hint);
}

/** An object in cold storage cannot be compared. That is a fault of its file, and no reason to send it again. */
async function differs({ remote, faults }: Sending, file: LocalFile, work: Work): Promise<boolean> {
  try {
    return !(await isSameAs(remote, file, work));
  } catch (error) {
    const fault = remoteFault(error, remote.url + file.name);
    if (fault.kind === "damaged") return true;
    faults.set(file.name, fault);
    return false;
  }
}

/** An object of the same name is replaced only by a file that is known to be sound, and is for the same keys. */
async function sendFile(sending: Sending, file: LocalFile, work: Work): Promise<void> {
  const { context, remote, present, keyring, sent, faults } = sending;
  const url = remote.url + file.name;
  if (!(await isSound(sending, file))) return;
  if (present.has(file.name) && !keyring) {
    const hint = "run ws-archive push --verify, which needs the key";
    faults.set(file.name, blame(damaged("its size is not the local file's"), quote(url), hint));
    return;
  }
  await remote.put(file, work);
  sent.add(file.name);
  if (present.has(file.name))
    context.notices.push({ code: "remote-repaired", message: `${quote(url)} was damaged, and was sent again.` });
}

async function isSound({ context, keyring, frees, layers, faults }: Sending, file: LocalFile): Promise<boolean> {
  // Nothing may be freed that a fetch would turn down, as it does a snapshot whose layer holds other content.
  const shared = frees ? layers : undefined;
  try {
    if (keyring) await requireSound(context, file.path, file, { unwrap: keyring.open, layers: shared });
    return true;
  } catch (error) {
    faults.set(file.name, localFault(error, file.path));
    return false;
  }
}

async function inPhase(
  { context }: Sending,
  phase: string,
  files: LocalFile[],
  action: (file: LocalFile, work: Work) => Promise<void>,
): Promise<void> {
  if (files.length === 0) return;
  const work = beginPhase(context, phase, files.length, totalSize(files));
  await forEachFile(work, files, async (file) => {
    await action(file, work);
    work.advance?.(1, 0);
  });
}
