// Extended attributes, which on Linux include ACLs. No call here follows a symbolic link.
import { optionalAddon } from "../addons.js";
import { platform } from "./current.js";

export type Xattrs = [name: string, base64: string][];

interface Addon {
  listAttributesSync(path: string): string[];
  getAttributeSync(path: string, name: string): Buffer | null;
  setAttributeSync(path: string, name: string, value: Uint8Array): void;
  removeAttributeSync(path: string, name: string): void;
}

const addon = optionalAddon<Addon>("@napi-rs/xattr");
const UNSUPPORTED = /not supported/i;
const isAcl = (name: string): boolean => name.startsWith("system.posix_acl_");

export function canUseXattrs(): boolean {
  return addon() !== undefined;
}

/** An entry's attributes by name: none without the addon, and undefined where they cannot be read. */
export function readXattrs(path: string): Xattrs | undefined {
  const native = addon();
  if (!native) return [];
  if (!path.isWellFormed()) return undefined;
  try {
    const found: Xattrs = [];
    for (const name of native.listAttributesSync(path).sort()) {
      if (platform.systemAttributes.includes(name)) continue;
      const value = native.getAttributeSync(path, name);
      if (value === null) return undefined;
      found.push([name, value.toString("base64")]);
    }
    return found;
  } catch (error) {
    return UNSUPPORTED.test(String(error)) ? [] : undefined;
  }
}

/** Sets as many as it may. Returns whether that was all of them. */
export function writeXattrs(path: string, xattrs: Xattrs): boolean {
  const native = addon();
  if (!native || !path.isWellFormed()) return false;
  let complete = true;
  // An ACL sets the mode, and so may take away the write access that the others need.
  for (const [name, value] of xattrs.toSorted(([a], [b]) => Number(isAcl(a)) - Number(isAcl(b)))) {
    if (platform.systemAttributes.includes(name)) continue;
    try {
      native.setAttributeSync(path, name, Buffer.from(value, "base64"));
    } catch {
      complete = false;
    }
  }
  return complete;
}

/** Takes from a new folder the ACLs that it inherited, and would hand down. */
export function clearInheritedAcls(path: string): void {
  for (const [name] of readXattrs(path) ?? []) {
    if (isAcl(name)) addon()?.removeAttributeSync(path, name);
  }
}

/** Removes, as far as it may, the attributes whose names are not in `except`. */
export function removeXattrs(path: string, except: Xattrs): void {
  for (const [name] of readXattrs(path) ?? []) {
    try {
      if (!except.some(([kept]) => kept === name)) addon()?.removeAttributeSync(path, name);
    } catch {
      // Some, such as a security label, belong to the system.
    }
  }
}
