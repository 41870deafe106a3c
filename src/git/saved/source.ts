// One place that may have a checkout's git objects.
import type { Content } from "../../snapshot/content.js";

export interface GitObject extends Content {
  type: string;
}

export interface ObjectSource {
  read(oid: string): Promise<GitObject | undefined>;
  /** The ids that start with some hex digits. */
  expand(start: string): Promise<string[]>;
  /** What a full ref name, such as `refs/tags/v1`, holds: an id, or `ref: NAME`. */
  ref?(name: string): Promise<string | undefined>;
}

/** A source that cannot be used here. The message says why, and other sources are tried. */
export class Unavailable extends Error {}
