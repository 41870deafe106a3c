// What esbuild.config.mjs supplies at build time.
declare const PACKAGE_VERSION: string;

declare module "embedded:worker" {
  const source: string;
  export default source;
}

declare module "embedded:zstd-wasm" {
  const base64: string;
  export default base64;
}

declare module "embedded:zstd-module" {
  export const Module: {
    init(wasm: Uint8Array): void;
    HEAPU8: Uint8Array;
    _malloc(size: number): number;
    _free(address: number): void;
    _ZSTD_isError(result: number): number;
    _ZSTD_compressBound(size: number): number;
    _ZSTD_compress(target: number, capacity: number, source: number, size: number, level: number): number;
    _ZSTD_decompress(target: number, capacity: number, source: number, size: number): number;
  };
  export function waitInitialized(): Promise<void>;
}

declare module "embedded:tar-headers" {
  export interface Header {
    name: string;
    type: string;
    mode: number;
    uid: number;
    gid: number;
    size: number;
    mtime: Date;
    linkname?: string | undefined;
  }
  /** Null where ustar cannot hold a name. */
  export function encode(header: Header): Buffer | null;
}
