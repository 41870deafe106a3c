// `export`: writes one snapshot file that needs no layer, reads it back, and only then gives it its name.
import { dirname, join } from "node:path";
import { browse, type SnapshotOptions, type SnapshotResult } from "../../browse/view.js";
import { beginPhase, type Context } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { keyringOf, verificationOf } from "../../call/open.js";
import { type Seal, sealTo } from "../../keys/index.js";
import { codeOf, WsArchiveError } from "../../report/errors.js";
import { isAmong, MISSING, succeeds, UNSUPPORTED } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import { neededBase, sharedCheckouts } from "../../snapshot/git-record.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import { writeRevision } from "../../snapshot/rewrite.js";
import { newToken } from "../../store/journal.js";
import { PARTIAL } from "../../store/layout.js";
import { sizeOf } from "../../store/sizes.js";
import { syncPath } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { liesWithin } from "../../system/same-place.js";

/** Options of {@link Archiver.export}. */
export interface ExportOptions extends SnapshotOptions {
  /** The file to make. Its folder must exist, and the file must not. */
  to: string;
  /** Public keys, `age1...`, that alone can open the file. The default is those of a new snapshot. */
  recipients?: string[] | undefined;
}

/** The result of {@link Archiver.export}. */
export interface ExportResult extends SnapshotResult {
  /** Always `exported`. */
  status: "exported";
  /** The file that was made. */
  file: string;
  /** Its size. */
  bytes: number;
  /** The commits that a repository must have for git state to be restored from it. Its files need none. */
  bases: string[];
}

export async function exportSnapshot(context: Context, options: ExportOptions): Promise<ExportResult> {
  const { recipients = [] } = options;
  const file = requireFreeName(context, options.to);
  const given = recipients.length > 0 ? await sealTo(recipients, context.notices) : undefined;

  return browse(context, options, async ({ reader }) => {
    const partial = join(dirname(file), `.ws-export-${newToken()}${PARTIAL}`);
    try {
      await writeAndReadBack(context, reader, partial, given ?? (await (await keyringOf(context)).seal()));
      giveName(partial, file);
    } finally {
      if (fs.exists(partial)) await fs.unlinkLarge(partial);
    }
    await syncPath(dirname(file));
    const bases = sharedCheckouts(reader.manifest.repositories).flatMap((checkout) => neededBase(checkout) ?? []);
    return { status: "exported" as const, file, bytes: sizeOf(file), bases };
  });
}

function requireFreeName({ store }: Context, to: string): string {
  if (to.endsWith("/")) {
    const hint = "give one, as in --to work.tar.zst.age";
    throw new WsArchiveError("USAGE", `${quote(to)} is not a file's name`, hint);
  }
  const file = givenPath(to);
  const details = { paths: [file] };
  if (fs.exists(to) || fs.exists(file)) throw taken(to);
  if (!fs.ifPresent(() => fs.stat(dirname(file)))?.isDirectory()) {
    throw new WsArchiveError("NO_SUCH_PATH", `there is no folder ${quote(dirname(file))}`, "make it first", details);
  }
  if (liesWithin(file, store)) {
    throw new WsArchiveError("STORE_INSIDE", `${quote(file)} is inside the store`, "export to another place", details);
  }
  return file;
}

function taken(file: string): WsArchiveError {
  return new WsArchiveError("PATH_TAKEN", `something is at ${quote(file)}`, "give --to a new file's name", {
    paths: [file],
  });
}

async function writeAndReadBack(context: Context, reader: SnapshotReader, partial: string, seal: Seal): Promise<void> {
  const manifest = { ...reader.manifest, layers: [] };
  const entries = await reader.entries();
  const work = beginPhase(context, "export", manifest.counts.files, manifest.bytes);
  try {
    const verification = verificationOf(context, partial);
    await writeRevision(partial, { manifest, entries }, { seal, source: reader, work, verification });
  } catch (cause) {
    if (!isAmong(cause, MISSING, ["DAMAGED", "KEY_MISMATCH"])) throw cause;
    // If the fault is in the original, this names the file and the layer.
    await reader.verify(entries, context);
    const message = `the export did not read back as it was written (${(cause as Error).message})`;
    throw new WsArchiveError("IO", message, "check that disk, then run it again", { cause });
  }
}

/** A link fails where the name is taken, as a rename does not. On a disk with no links, the name is claimed first. */
function giveName(partial: string, file: string): void {
  try {
    if (succeeds(UNSUPPORTED, () => fs.link(partial, file))) return;
    fs.writeFile(file, "", "wx", 0o600);
    fs.rename(partial, file);
  } catch (error) {
    throw codeOf(error) === "EEXIST" ? taken(file) : error;
  }
}
