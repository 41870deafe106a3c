// Opens a damaged layer for its content alone. The snapshots know the offsets, so its manifest and list may be lost.
import type { Context } from "../../call/context.js";
import { unwrapperOf } from "../../call/open.js";
import { DAMAGE, isAmong } from "../../report/expected.js";
import type { ArchiveFile } from "../../snapshot/archive-file.js";
import { FORMAT } from "../../snapshot/manifest.js";
import { openCutPayload, openPayload, type Payload, readHeader } from "../../snapshot/payload.js";
import { Wreck, walkFrames } from "../../snapshot/salvage.js";
import { FrameTable, readFrameTable } from "../../snapshot/seek-table.js";
import * as fs from "../../system/fs.js";

/** What is read through it is still authenticated. */
export async function openRemains(context: Context, path: string): Promise<ArchiveFile> {
  const manifest = { format: FORMAT, kind: "layer", createdAt: "" } as const;
  const fd = fs.open(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    const header = readHeader(fd);
    const fileKey = await unwrapperOf(context)(header);
    try {
      const payload = openPayload(fd, header.length, fileKey);
      return { payload, frames: readFrameTable(payload), manifest };
    } catch (error) {
      if (!isAmong(error, DAMAGE)) throw error;
    }
    const payload = openCutPayload(fd, header.length, fileKey);
    return { payload, frames: await framesFromStart(payload, context.signal), manifest };
  } catch (error) {
    fs.close(fd);
    throw error;
  }
}

/** For a file that has lost its seek table: the frames up to the first that does not decode. */
async function framesFromStart(payload: Payload, signal: AbortSignal | undefined): Promise<FrameTable> {
  const frames = new FrameTable();
  for await (const { content, end, follows } of walkFrames(new Wreck(payload), signal)) {
    if (!follows || end === undefined) break;
    frames.add(end - frames.compressedSize, content.length);
  }
  return frames;
}
