import { startSeaweed } from "./seaweed.mjs";

export default async function setup({ provide }) {
  process.env.AWS_EC2_METADATA_DISABLED = "true";
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const server = await startSeaweed();
  provide("endpoint", server.endpoint);
  return server.stop;
}
