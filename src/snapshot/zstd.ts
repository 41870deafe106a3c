// One zstd frame at a time, by the fastest codec at hand: the runtime's, an optional addon, or embedded wasm.
import { Module, waitInitialized } from "embedded:zstd-module";
import wasmBase64 from "embedded:zstd-wasm";
import zlib from "node:zlib";
import { damaged } from "../report/errors.js";
import { optionalAddon } from "../system/addons.js";

/** Results are valid until the next call. */
export interface Compressor {
  /** A frame that states its content size. */
  compress(content: Uint8Array): Uint8Array[];
}

export interface Decompressor {
  /** The content of one frame, which must be exactly `size` bytes, or with `mayBeShort` no more. */
  decompress(frame: Uint8Array, size: number, mayBeShort?: boolean): Uint8Array;
}

interface RuntimeZstd {
  zstdCompressSync(content: Uint8Array, options: object): Buffer;
  zstdDecompressSync(frame: Uint8Array, options: object): Buffer;
}

interface Addon {
  Encoder: new (level: number) => { encodeSync(content: Uint8Array): Buffer };
}

const LEVEL = 3;
const runtime = "zstdCompressSync" in zlib ? (zlib as unknown as RuntimeZstd) : undefined;
const addon = optionalAddon<Addon>("@toondepauw/node-zstd");
let wasm: Promise<Compressor & Decompressor> | undefined;

export function hasNativeZstd(): boolean {
  return runtime !== undefined || addon() !== undefined;
}

/** The most that `size` bytes can grow to. */
export function compressBound(size: number): number {
  return size + (size >> 7) + 1024;
}

export async function compressor(): Promise<Compressor> {
  if (runtime) {
    // Level 3 is the default.
    return { compress: (content) => withSize(runtime.zstdCompressSync(content, oneChunk(content.length)), content) };
  }
  const Encoder = addon()?.Encoder;
  if (!Encoder) return wasmCodec();
  return { compress: (content) => withSize(new Encoder(LEVEL).encodeSync(content), content) };
}

/** The addon is not used here: it is no faster than wasm, and would inflate a hostile frame without bound. */
export async function decompressor(): Promise<Decompressor> {
  if (!runtime) return wasmCodec();
  return {
    decompress(frame, size, mayBeShort) {
      try {
        return ofSize(
          runtime.zstdDecompressSync(frame, { ...oneChunk(size), maxOutputLength: size || 1 }),
          size,
          mayBeShort,
        );
      } catch (cause) {
        throw damaged("a frame does not decompress", cause);
      }
    },
  };
}

function oneChunk(size: number): { chunkSize: number } {
  return { chunkSize: compressBound(size) };
}

function ofSize(content: Uint8Array, size: number, mayBeShort = false): Uint8Array {
  if (content.length !== size && !mayBeShort) throw damaged("a frame is not of its stated size");
  return content;
}

/** Streaming encoders leave the content size out of the frame header. This puts it in (RFC 8878, 3.1.1.1). */
function withSize(frame: Buffer, content: Uint8Array): Uint8Array[] {
  const descriptor = frame[4] as number;
  if (descriptor & 0xe0) return [frame];
  const header = Buffer.alloc(10);
  frame.copy(header, 0, 0, 6);
  header[4] = descriptor | 0x80;
  header.writeUInt32LE(content.length, 6);
  return [header, frame.subarray(6)];
}

export function wasmCodec(): Promise<Compressor & Decompressor> {
  wasm ??= startWasm();
  return wasm;
}

async function startWasm(): Promise<Compressor & Decompressor> {
  Module.init(Buffer.from(wasmBase64, "base64"));
  await waitInitialized();
  let address = 0;
  let capacity = 0;
  /** Copies the input into the module's memory, with room after it. Returns the address of that room. */
  function load(input: Uint8Array, room: number): number {
    if (input.length + room > capacity) {
      Module._free(address);
      capacity = Math.max(input.length + room, 5 << 20);
      address = Module._malloc(capacity);
    }
    Module.HEAPU8.set(input, address);
    return address + input.length;
  }
  return {
    compress(content) {
      const room = compressBound(content.length);
      const target = load(content, room);
      const length = Module._ZSTD_compress(target, room, address, content.length, LEVEL);
      if (Module._ZSTD_isError(length)) throw new Error(`zstd failed with code ${length}`);
      return [Module.HEAPU8.subarray(target, target + length)];
    },
    decompress(frame, size, mayBeShort) {
      const target = load(frame, size);
      const length = Module._ZSTD_decompress(target, size, address, frame.length);
      if (Module._ZSTD_isError(length)) throw damaged("a frame does not decompress");
      return ofSize(Module.HEAPU8.subarray(target, target + length), size, mayBeShort);
    },
  };
}
