// `ws-archive/xum`: a replacement for xum's snapshot service.
export type { XumProjectRecord, XumRecord } from "../../snapshot/xum-record.js";
export { isPlatformSupported } from "../../system/platform/support.js";
export { statusOfError } from "../wording.js";
export { createXumAdapter } from "./adapter.js";
export type {
  XumAdapter,
  XumAdapterOptions,
  XumBranchChange,
  XumCall,
  XumCallOptions,
  XumProject,
  XumResult,
  XumStored,
  XumSweep,
  XumWorkspace,
  XumWorkspaceMetadata,
} from "./types.js";
