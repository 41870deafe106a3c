// What push and pull need from a place that holds copies. Nothing here deletes: other stores may rely on any object.
import type { Work } from "../system/threads/work.js";
import type { FileId, LocalFile } from "./names.js";

/** `s3://BUCKET/PREFIX`, a folder, or `true` for the config file's remote. */
export type RemoteChoice = string | true;

export interface RemoteFile extends FileId {
  /** The object's name below the remote's URL. */
  name: string;
  size: number;
  /** When it was written, in milliseconds. It only decides which of several objects is tried first. */
  time?: number | undefined;
  /** The object cannot be read yet: a sync program has put this in its place. */
  placeholder?: string | undefined;
}

export interface Remote {
  /** In its one spelling, which ends in a slash. */
  url: string;
  /** The snapshots and layers whose names begin with `start`. Other objects are passed over. */
  list(start: string): Promise<RemoteFile[]>;
  /** Exactly `length` bytes of an object. */
  get(name: string, offset: number, length: number): Promise<Buffer>;
  /** Stores a file under its name. The object appears only once all of it has arrived. */
  put(file: LocalFile, work: Work): Promise<void>;
  /** Makes sure that an object outlasts a power cut, where being readable does not show that. */
  settle?(name: string): Promise<void>;
}

/** Files go up and come down in parts of this size, so that a retry repeats little and memory stays bounded. */
export const PART_BYTES = 8 << 20;
