// The library's one object: a method for each row of the table of operations.

import { createPerformer, type Method, type Row } from "./call/perform.js";
import { loadSettings, type Settings } from "./call/settings.js";
import { OPERATIONS } from "./operations/table.js";
import { toWsArchiveError } from "./report/errors.js";
import type { Origin } from "./snapshot/manifest.js";

type Methods = { [Name in keyof typeof OPERATIONS]: Method<(typeof OPERATIONS)[Name]> };

/** Options of {@link createArchiver}. The defaults are those of the commands. */
export interface ArchiverOptions {
  /** The store's folder. The default is `WS_ARCHIVE_STORE`, then the config file's, then the user's data folder. */
  store?: string | undefined;
  /** The key file. The default is `WS_ARCHIVE_IDENTITY`, then the config file's, then the user's config folder. */
  identity?: string | undefined;
  /** Another config file, or `false` for none. */
  config?: string | false | undefined;
  /** Asked when a protected key must be unlocked, with the path of its file. */
  passphrase?: ((file: string) => Promise<string>) | undefined;
  /** The origin of calls that name none: `user` by default. With `agent`, every call is an agent's. */
  origin?: Origin | undefined;
}

/** Archives and restores workspaces. Every method rejects only with a {@link WsArchiveError}. */
export interface Archiver extends Methods {
  /** The store's folder. */
  readonly store: string;
  /** The key file. */
  readonly identity: string;
}

/**
 * Makes an archiver. It reads the config file, and changes nothing until it is used.
 * @throws {@link WsArchiveError} if the config file is broken.
 */
export function createArchiver({ passphrase, origin = "user", ...where }: ArchiverOptions = {}): Archiver {
  const settings = settingsFor(where);
  const { store, identity } = settings;
  const perform = createPerformer(settings, { identity, passphrase }, origin, createArchiver);
  const methods = Object.entries(OPERATIONS).map(([name, row]) => [
    name,
    (options: unknown = {}) => perform(name, row as Row<object, unknown>, options),
  ]);
  return { store, identity, ...Object.fromEntries(methods) };
}

function settingsFor(where: Pick<ArchiverOptions, "store" | "identity" | "config">): Settings {
  try {
    return loadSettings(where);
  } catch (error) {
    throw toWsArchiveError(error);
  }
}
