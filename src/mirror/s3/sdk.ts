// The AWS SDK, an optional peer dependency. It is looked up at run time, so that no bundler follows it.
import type * as S3 from "@aws-sdk/client-s3";
import { WsArchiveError } from "../../report/errors.js";
import { optionalAddon } from "../../system/addons.js";

export type Sdk = typeof S3;

const PACKAGE = "@aws-sdk/client-s3";
const CONNECT_MS = 10_000;
/** A connection on which nothing moves for this long is dead. */
export const SILENCE_MS = 60_000;

const findSdk = optionalAddon<Sdk>(PACKAGE);

export function loadSdk(): Sdk {
  const sdk = findSdk();
  if (sdk) return sdk;
  throw new WsArchiveError(
    "SDK_MISSING",
    `a remote needs the package ${PACKAGE}, which is not installed or does not load`,
    `install it beside ws-archive: npm install ${PACKAGE} (with -g if ws-archive is global)`,
  );
}

/** A client with the SDK's usual settings, and the endpoint that they name, if any. */
export async function createClient({ S3Client }: Sdk): Promise<{ client: S3.S3Client; endpoint: string | undefined }> {
  const { config } = new S3Client({});
  const endpoint = await config.serviceConfiguredEndpoint?.();
  const client = new S3Client({
    // Other servers seldom care, and AWS answers with the bucket's own region.
    region: await config.region().catch(() => "us-east-1"),
    followRegionRedirects: true,
    // The SDK has no setting for this, and a server of one's own has no host name for each bucket.
    forcePathStyle: endpoint !== undefined,
    // Uploads carry Content-MD5. The SDK would add a CRC32, and R2 and Google's storage reject a request with both.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    requestHandler: { connectionTimeout: CONNECT_MS, socketTimeout: SILENCE_MS },
  });
  return { client, endpoint };
}
