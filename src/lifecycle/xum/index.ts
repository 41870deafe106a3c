// `ws-archive/xum`: a replacement for xum's snapshot service.
export type { XumProjectRecord, XumRecord } from "../../snapshot/xum-record.js";
export { createXumAdapter } from "./adapter.js";
export type {
  XumAdapter,
  XumAdapterOptions,
  XumCall,
  XumProject,
  XumResult,
  XumWorkspace,
  XumWorkspaceMetadata,
} from "./types.js";
