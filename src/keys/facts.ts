// What is known about a key file without reading a secret, kept beside it. Losing this record loses no data.
//
// A protected key file does not show its public key, yet archiving must not ask for the passphrase. So whoever has
// unlocked the file leaves a label: the public key, and a hash over it and the encrypted file. After either is
// swapped no label fits, and nothing is archived until the file has been unlocked again.
import { createHash } from "node:crypto";
import { writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { isText, listOf, shape, tryJson } from "../system/shape.js";
import type { KeyPair } from "./age.js";

export interface Label {
  recipient: string;
  fingerprint: string;
  check: string;
}

export interface Facts {
  labels: Label[];
  /** The fingerprints of the keys that have a copy elsewhere. */
  exported: string[];
  /** Changes of keys that have not reached every file of a store yet. */
  pending: Pending[];
}

export interface Pending {
  store: string;
  /** The words after `ws-archive key` that finish it. */
  command: string;
}

const isFacts = shape<Facts>({
  labels: listOf(shape<Label>({ recipient: isText, fingerprint: isText, check: isText })),
  exported: listOf(isText),
  pending: listOf(shape<Pending>({ store: isText, command: isText })),
});

export function factsPath(identity: string): string {
  return `${identity}.public.json`;
}

export function readFacts(identity: string): Facts {
  const facts = tryJson(fs.ifPresent(() => fs.readFile(factsPath(identity)))?.toString() ?? "");
  return isFacts(facts) ? facts : { labels: [], exported: [], pending: [] };
}

/** The label that belongs to this very file, if there is one. */
export function findLabel(identity: string, encrypted: Uint8Array): Label | undefined {
  return readFacts(identity).labels.find((label) => label.check === checkOf(encrypted, label));
}

/** Older labels stay, for the file that is about to be replaced and for its backups. Needs the key's lock. */
export async function addLabel(identity: string, encrypted: Uint8Array, current: KeyPair): Promise<void> {
  if (findLabel(identity, encrypted) !== undefined) return;
  const facts = readFacts(identity);
  const subject = { recipient: current.recipient, fingerprint: fingerprintOf(current.secret) };
  await writeFacts(identity, {
    ...facts,
    labels: [...facts.labels, { ...subject, check: checkOf(encrypted, subject) }],
  });
}

/** Needs the key's lock. */
export async function markExported(identity: string, fingerprints: string[]): Promise<void> {
  const facts = readFacts(identity);
  await writeFacts(identity, { ...facts, exported: [...new Set([...facts.exported, ...fingerprints])] });
}

/** Replaces the list of pending changes. Needs the key's lock. */
export async function updatePending(identity: string, change: (pending: Pending[]) => Pending[]): Promise<void> {
  const facts = readFacts(identity);
  await writeFacts(identity, { ...facts, pending: change(facts.pending) });
}

/** Names a key without the arithmetic that its public key takes. */
export function fingerprintOf(secret: string): string {
  return createHash("sha256").update(`ws-archive key\n${secret.toUpperCase()}`).digest("hex");
}

function checkOf(encrypted: Uint8Array, { recipient, fingerprint }: Omit<Label, "check">): string {
  return createHash("sha256").update(`${recipient}\n${fingerprint}\n`).update(encrypted).digest("hex");
}

function writeFacts(identity: string, facts: Facts): Promise<void> {
  return writeDurably(factsPath(identity), `${JSON.stringify(facts, null, 2)}\n`);
}
