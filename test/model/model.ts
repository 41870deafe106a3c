// What ought to be true, worked out without the product's records. The model knows each checkout's state, the state
// that each snapshot was taken of, and which came from which.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { stateOf, storedSnapshots } from "./world.js";

export function createModel(base) {
  const model = {
    /** By path: `{ state, ancestors, sources }`. The last two are sets of snapshots; sources were restored from. */
    checkouts: new Map(),
    /** Those in the store: `{ workspace, snapshot, state, ancestors, maybeSlim }`. */
    snapshots: [],
    /** The contents in each commit. */
    contents: new Map(),
    /** The commits and contents that the remote can give back. */
    pushed: new Set(),
    /** A counter, so that no two edits or branches are alike. */
    made: 0,
  };
  noteCommit(model, base);
  notePush(model, base);
  return model;
}

const staged = ({ index }) => index.map((line) => line.split(" ")[1]);
const workOf = (state) => [...state.commits, ...staged(state), ...Object.values(state.files)];
const withContents = (model, commits) => commits.flatMap((commit) => [commit, ...model.contents.get(commit)]);
const heldBy = (model, state) => [...workOf(state), ...withContents(model, state.commits)];

export function noteCommit(model, state) {
  if (!model.contents.has(state.commits[0])) model.contents.set(state.commits[0], staged(state));
}

export function notePush(model, state) {
  for (const piece of withContents(model, state.commits)) model.pushed.add(piece);
}

/** What a restore of this snapshot must bring back of a state. */
export function promised({ dependencies, ...state }, { maybeSlim } = {}) {
  return maybeSlim ? state : { ...state, dependencies };
}

export const isStateOf = (snapshot, state) =>
  isDeepStrictEqual(promised(state, snapshot), promised(snapshot.state, snapshot));

/**
 * Looks at the disk after a call of the product, fails if work was lost, and brings the model up to date.
 * The call may have captured the checkout at `subject`, restored the snapshot `source`, and deleted `forgotten`.
 */
export function account(model, world, { subject, source, isSlim, forgotten = [] }) {
  const before = model.snapshots;
  accountForNewSnapshots(model, world, model.checkouts.get(subject), isSlim || source?.maybeSlim);
  for (const path of world.places) accountForCheckout(model, path, path === subject ? { source } : undefined);
  for (const snapshot of before) {
    if (!model.snapshots.includes(snapshot) && !forgotten.includes(snapshot)) requireReplaced(model, snapshot);
  }
}

function accountForNewSnapshots(model, world, checkout, maybeSlim) {
  model.snapshots = storedSnapshots(world).map((ids) => {
    const known = model.snapshots.find(({ snapshot }) => snapshot === ids.snapshot);
    if (known) return known;
    assert.ok(checkout, `the snapshot ${ids.snapshot} is of no checkout`);
    const taken = { ...ids, state: checkout.state, ancestors: checkout.ancestors, maybeSlim };
    checkout.ancestors = new Set([...taken.ancestors, taken]);
    return taken;
  });
  // Keep the order in which they were taken, so that a history repeats whatever the random parts of the ids.
  for (const snapshot of model.snapshots) snapshot.number ??= model.made++;
  model.snapshots.sort((a, b) => a.number - b.number);
}

/** `leave` is given for the one path that the call may change. */
function accountForCheckout(model, path, leave) {
  const was = model.checkouts.get(path);
  const state = existsSync(path) ? stateOf(path) : undefined;
  const isSame = was && state ? isDeepStrictEqual(promised(state), promised(was.state)) : !was && !state;
  const source = leave?.source;
  if (!isSame) {
    assert.ok(leave, `${path} changed, and the call was not about it`);
    const isSaved = !was || model.snapshots.some((snapshot) => isStateOf(snapshot, was.state));
    assert.ok(isSaved, `the checkout at ${path} went, and no snapshot holds it`);
    if (!state) return void model.checkouts.delete(path);
    assert.ok(source, `${path} was changed by a call that restores nothing`);
    assert.deepEqual(promised(state, source), promised(source.state, source), "the restore is not the snapshot");
  }
  if (!state) return;
  const checkout = isSame ? { ...was, state } : { state, ancestors: new Set(), sources: new Set() };
  // A checkout that stayed as it was and equals a snapshot may go on either line.
  const equals = leave ? model.snapshots.filter((each) => (isSame || each === source) && isStateOf(each, state)) : [];
  checkout.ancestors = new Set([...checkout.ancestors, ...equals.flatMap((each) => [...each.ancestors, each])]);
  if (equals.includes(source)) checkout.sources = new Set([...checkout.sources, source]);
  model.checkouts.set(path, checkout);
}

/** A snapshot may go if its line of work goes on in one that stays, or if all its work is somewhere else. */
function requireReplaced(model, gone) {
  if (model.snapshots.some(({ ancestors }) => ancestors.has(gone))) return;
  const holders = [...model.snapshots, ...model.checkouts.values()];
  const held = new Set([...model.pushed, ...holders.flatMap(({ state }) => heldBy(model, state))]);
  const lost = workOf(gone.state).filter((piece) => !held.has(piece));
  const names = lost.map((piece) => Object.keys(gone.state.files).find((name) => gone.state.files[name] === piece));
  const what = names.map((name, index) => name ?? lost[index]).join(", ");
  assert.ok(lost.length === 0, `${gone.workspace}/${gone.snapshot} was deleted with the only copy of: ${what}`);
}
