import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { isMarkedFor, makeHeader, openHeader, type Seal } from "./age.js";
import { findLabel } from "./facts.js";
import { type KeyFile, type KeyOptions, type Keys, readKeyFile, readKeys } from "./file.js";
import { readRecipients } from "./recipients.js";

/** The keys of one operation. Each use looks at the key file again, which another process may have rotated. */
export interface Keyring {
  /** Whether the key file is protected by a passphrase and has not been unlocked. */
  readonly locked: boolean;
  /**
   * A new header for the current key and the extra recipients. Unless the key is locked, the key on disk has
   * opened it. Never asks for a passphrase.
   */
  seal(): Promise<Seal>;
  /**
   * The file key of a header; KEY_MISMATCH, KEY_LOCKED or DAMAGED. Asks for the passphrase at most once, and not
   * for a header that this keyring sealed.
   */
  open(header: Uint8Array): Promise<Uint8Array>;
  /**
   * Whether a header is shown to open for the current key and for every extra recipient. It never asks for a
   * passphrase, and is false while the key is locked.
   */
  opensForAll(header: Uint8Array): Promise<boolean>;
  /** Asks for the passphrase now, if there is one, so that no later use has to. */
  unlock(): Promise<unknown>;
}

/** A keyring that also hands out its keys, for the commands that look after them. */
export interface FullKeyring extends Keyring {
  /** The keys on disk, unlocked if need be. */
  unlock(): Promise<Keys>;
}

export function createKeyring({ identity, passphrase, notices }: KeyOptions): FullKeyring {
  const ask = passphrase && once(passphrase);
  const sealedWhileLocked = new Map<string, Uint8Array>();
  let seen: { file: KeyFile; reading?: Promise<Keys>; keys?: Keys } | undefined;

  function look(): NonNullable<typeof seen> {
    const file = readKeyFile(identity);
    if (!seen?.file.bytes.equals(file.bytes)) seen = { file };
    return seen;
  }

  async function unlock(): Promise<Keys> {
    const state = look();
    state.reading ??= readKeys(state.file, ask, notices);
    state.keys = await state.reading;
    return state.keys;
  }

  async function seal(): Promise<Seal> {
    const extra = await readRecipients(identity);
    const { file, keys } = look();
    if (file.encrypted !== undefined && keys === undefined) {
      const label = findLabel(identity, file.encrypted);
      if (label === undefined) throw unlabelled(identity);
      const sealed = await makeHeader([label.recipient, ...extra]);
      sealedWhileLocked.set(nameOf(sealed.header), sealed.fileKey);
      return sealed;
    }
    const [current] = (await unlock()).pairs;
    const sealed = await makeHeader([current.recipient, ...extra]);
    const opened = await openHeader(sealed.header, [current]);
    if (opened === undefined || Buffer.compare(opened, sealed.fileKey) !== 0) throw mismatch(identity);
    return sealed;
  }

  async function open(header: Uint8Array): Promise<Uint8Array> {
    const remembered = sealedWhileLocked.get(nameOf(header));
    if (remembered !== undefined) return remembered;
    const fileKey = await openHeader(header, (await unlock()).pairs);
    if (fileKey === undefined) throw mismatch(identity);
    return fileKey;
  }

  async function opensForAll(header: Uint8Array): Promise<boolean> {
    const { file, keys } = look();
    if (file.encrypted !== undefined && keys === undefined) return false;
    const [current] = (await unlock()).pairs;
    const fileKey = await openHeader(header, [current]).catch(() => undefined);
    if (fileKey === undefined) return false;
    const extra = await readRecipients(identity);
    return extra.every((recipient) => recipient === current.recipient || isMarkedFor({ header, fileKey }, recipient));
  }

  return {
    get locked() {
      const { file, keys } = seen ?? look();
      return file.encrypted !== undefined && keys === undefined;
    },
    seal,
    open,
    opensForAll,
    unlock,
  };
}

/** Calls `ask` the first time, and gives that answer ever after. */
export function once(ask: (file: string) => Promise<string>): (file: string) => Promise<string> {
  let answer: Promise<string> | undefined;
  return (file) => (answer ??= ask(file));
}

export function unlabelled(path: string): WsArchiveError {
  const message = `the key ${quote(path)} has a passphrase, and its public key is not known until it is unlocked once`;
  return new WsArchiveError("KEY_LOCKED", message, "unlock it once with ws-archive key show", { paths: [path] });
}

function mismatch(path: string): WsArchiveError {
  return new WsArchiveError(
    "KEY_MISMATCH",
    `no key in ${quote(path)} opens the snapshot: it was made for another key, or its header is damaged`,
    "name the key that it was made for with --identity, or add that key with ws-archive key import FILE",
    { paths: [path] },
  );
}

function nameOf(header: Uint8Array): string {
  return Buffer.from(header).toString("latin1");
}
