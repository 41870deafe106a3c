// Makes this process take the darwin branches. The addons load first, so that they still pick their Linux builds.
require("@napi-rs/xattr");
require("@toondepauw/node-zstd");
Object.defineProperty(process, "platform", { value: "darwin" });
