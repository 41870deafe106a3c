// What a failed request means: whether to try again, and what to tell a person.
import { codeOf, WsArchiveError } from "../../report/errors.js";
import { printable, quote } from "../../report/text.js";
import type { Address } from "./address.js";

interface SdkError {
  name?: string;
  message?: string;
  $metadata?: { httpStatusCode?: number };
}

const NETWORK = /^(ECONN|ENET|EHOST|ETIMEDOUT$|EPIPE$|ENOTFOUND$|EAI_AGAIN$|ERR_STREAM_PREMATURE_CLOSE$)/;
const SPOILT_ON_THE_WAY = /^(BadDigest|IncompleteBody|RequestTimeout|XAmzContentSHA256Mismatch)$/;
const CREDENTIALS = /^(CredentialsProviderError|TokenProviderError|ExpiredToken|InvalidToken|InvalidAccessKeyId)$/;

export function isTransient(error: unknown): boolean {
  const { name = "", $metadata } = (error ?? {}) as SdkError;
  const status = $metadata?.httpStatusCode ?? 0;
  return isNetwork(error) || SPOILT_ON_THE_WAY.test(name) || status === 429 || (status >= 500 && status !== 501);
}

export function explainFailure(cause: unknown, address: Address, endpoint: string | undefined): WsArchiveError {
  if (cause instanceof WsArchiveError) return cause;
  const { name = "Error", message = "", $metadata } = (cause ?? {}) as SdkError;
  const status = $metadata?.httpStatusCode;
  const said = printable(`${codeOf(cause) ?? name}: ${message.split("\n")[0]}`.slice(0, 300));
  const at = endpoint === undefined ? "" : ` at ${quote(endpoint.replace(/\/\/.*@/s, "//"))}`;
  const where = quote(address.url) + at;
  if (name === "NoSuchBucket") {
    const hint = "check its name and the endpoint, or create it: ws-archive never does";
    return new WsArchiveError("NO_SUCH_BUCKET", `there is no bucket ${quote(address.bucket)}${at}`, hint, { cause });
  }
  if (name === "InvalidObjectState") {
    const hint = "have it thawed, as with aws s3api restore-object, and run this again when that has finished";
    return new WsArchiveError("REMOTE_COLD", "the snapshot is in a cold storage class", hint, { cause });
  }
  if (CREDENTIALS.test(name) || status === 401 || (status === 403 && name !== "RequestTimeTooSkewed")) {
    const problem = status === undefined ? `there are no credentials for ${where}` : `${where} refused the credentials`;
    const hint =
      "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and their right to list, get and put objects";
    return new WsArchiveError("REMOTE_DENIED", `${problem} (${said})`, hint, { cause });
  }
  if (isNetwork(cause)) {
    const hint = "check the network and AWS_ENDPOINT_URL, then run it again; nothing was lost";
    return new WsArchiveError("REMOTE_UNREACHABLE", `cannot reach ${where} (${said})`, hint, { cause });
  }
  const hint = "check the server, AWS_ENDPOINT_URL and AWS_REGION, then run it again; nothing was lost";
  const answer = status === undefined ? said : `HTTP ${status}, ${said}`;
  return new WsArchiveError("REMOTE_FAILED", `a request to ${where} failed (${answer})`, hint, { cause });
}

function isNetwork(error: unknown): boolean {
  return NETWORK.test(codeOf(error) ?? "") || (error as SdkError | undefined)?.name === "TimeoutError";
}
