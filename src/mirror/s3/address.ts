import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";

export interface Address {
  /** In its one spelling, which ends in a slash. */
  url: string;
  bucket: string;
  /** Empty, or ends in a slash. */
  prefix: string;
}

/** S3 allows keys of 1,024 bytes, and a name takes up to 320. */
const LONGEST_PREFIX = 700;

export function parseAddress(text: unknown, source: "USAGE" | "BAD_CONFIG" = "USAGE"): Address {
  const [, bucket, path = ""] = /^s3:\/\/([a-z0-9][\w.-]{1,254})(\/.*)?$/i.exec(String(text).trim()) ?? [];
  const parts = path.split("/").filter((part) => part !== "");
  const prefix = parts.map((part) => `${part}/`).join("");
  const isPlain = prefix.isWellFormed() && !parts.some((part) => /^\.\.?$|\p{Cc}/u.test(part));
  if (bucket !== undefined && isPlain && Buffer.byteLength(prefix) <= LONGEST_PREFIX) {
    return { url: `s3://${bucket}/${prefix}`, bucket, prefix };
  }
  throw notARemote(text, source);
}

export function notARemote(text: unknown, source: "USAGE" | "BAD_CONFIG"): WsArchiveError {
  // What stands before an @ may be a secret.
  const shown = quote(String(text).replace(/\/\/.*@/s, "//...@"));
  return new WsArchiveError(
    source,
    `the remote ${shown}${source === "BAD_CONFIG" ? " in the config file" : ""} is not of the form s3://BUCKET/PREFIX, nor a folder's path`,
    "name only the bucket and a plain prefix, with a server in AWS_ENDPOINT_URL and credentials in the AWS settings; or a folder, as in ./usb",
  );
}
