import type { Remote } from "../remote.js";
import { isSameAs } from "../transfer.js";
import type { Address } from "./address.js";
import { type Bucket, listFiles, readObjectBytes } from "./bucket.js";
import { explainFailure } from "./failures.js";
import { createClient, loadSdk } from "./sdk.js";
import { upload } from "./upload.js";

export async function withS3<T>(
  address: Address,
  signal: AbortSignal | undefined,
  use: (remote: Remote) => Promise<T>,
): Promise<T> {
  const sdk = loadSdk();
  const { client, endpoint } = await createClient(sdk).catch((error) => {
    throw explainFailure(error, address, undefined);
  });
  const bucket: Bucket = { address, sdk, client, endpoint, signal };
  const remote: Remote = {
    url: address.url,
    list: (start) => listFiles(bucket, start),
    get: (name, offset, length) => readObjectBytes(bucket, name, offset, length),
    put: (file, work) => upload(bucket, file, work, () => isSameAs(remote, file, { ...work, advance: undefined })),
  };
  return use(remote).finally(() => client.destroy());
}
