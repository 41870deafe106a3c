// What ought to be true, worked out without the product's records. The model knows each checkout's state, the state
// that each snapshot was taken of, and which came from which.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { sh, stateOf, storedSnapshots } from "./world.js";

export function createModel(base) {
  const model = {
    /** By path: `{ state, parents, sources }`. The last two are sets of snapshots; sources were restored from. */
    checkouts: new Map(),
    /** Those in the store: `{ workspace, snapshot, state, earlier, isUndo, maybeSlim }`. */
    snapshots: [],
    /** The contents in each commit. */
    contents: new Map(),
    /** The commits that a remote branch has. */
    pushed: new Set(),
    /** By workspace, the highest number that a snapshot has had. */
    numbers: new Map(),
    /** A counter, so that no two edits or branches are alike. */
    made: 0,
  };
  noteCommit(model, base);
  notePush(model, base);
  return model;
}

const EMPTY = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";
const staged = ({ index }) => index.map((line) => line.split(" ")[1]);
const workOf = (state) => [...state.commits, ...staged(state), ...Object.values(state.files)];
const withContents = (model, commits) => commits.flatMap((commit) => [commit, ...model.contents.get(commit)]);
const heldBy = (model, state) => [...workOf(state), ...withContents(model, state.commits)];

export function noteCommit(model, state) {
  if (!model.contents.has(state.commits[0])) model.contents.set(state.commits[0], staged(state));
}

export function notePush(model, state) {
  for (const commit of state.commits) model.pushed.add(commit);
}

/** The reflog keeps the commit that another was amended from. */
export function noteAmend(model, before, after) {
  model.contents.set(after.commits[0], [...staged(after), ...withContents(model, before.commits.slice(0, 1))]);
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
export function account(model, world, { action, subject, source, isSlim, forgotten = [] }) {
  const before = model.snapshots;
  const marks = { maybeSlim: isSlim || source?.maybeSlim, isUndo: action === "unarchive" || action === "undo" };
  accountForNewSnapshots(model, world, model.checkouts.get(subject), marks);
  for (const path of world.places) accountForCheckout(model, path, path === subject ? { source } : undefined);
  for (const snapshot of before) {
    if (!model.snapshots.includes(snapshot) && !forgotten.includes(snapshot)) requireReplaced(model, world, snapshot);
  }
}

function accountForNewSnapshots(model, world, checkout, marks) {
  model.snapshots = storedSnapshots(world).map((ids) => {
    const known = model.snapshots.find(({ snapshot }) => snapshot === ids.snapshot);
    if (known) return known;
    assert.ok(checkout, `the snapshot ${ids.snapshot} is of no checkout`);
    const number = Number.parseInt(ids.snapshot, 10);
    assert.ok(number > (model.numbers.get(ids.workspace) ?? 0), `the number of ${ids.snapshot} was given out before`);
    model.numbers.set(ids.workspace, number);
    const earlier = [...checkout.parents].flatMap((parent) => versionsCarried(model, parent, checkout.state));
    const taken = { ...ids, state: checkout.state, earlier: withoutRepeats(earlier), ...marks };
    checkout.parents = new Set([taken]);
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
  const checkout = isSame ? { ...was, state } : { state, parents: new Set(), sources: new Set() };
  // A checkout that stayed as it was and equals a snapshot may go on either line.
  const equals = leave ? model.snapshots.filter((each) => (isSame || each === source) && isStateOf(each, state)) : [];
  checkout.parents = new Set([...checkout.parents, ...equals]);
  if (equals.includes(source)) checkout.sources = new Set([...checkout.sources, source]);
  model.checkouts.set(path, checkout);
}

/** Each content by where it is: a file's name, or that name in the index. */
function versionsIn({ files, index }) {
  const inIndex = index.map((line) => [`index ${line.split("\t")[1]}`, line.split(" ")[1]]);
  return new Map([...Object.entries(files), ...inIndex]);
}

/**
 * The versions, in a snapshot and before it, that the next state has gone on from: `{ place, content }`. What is
 * deleted, emptied or back at a committed content has not. Once a place's content is committed, git answers for it, and
 * the versions before lose their place, so that nothing later ends their line.
 */
function versionsCarried(model, parent, state) {
  const [before, after] = [versionsIn(parent.state), versionsIn(state)];
  const committed = withContents(model, parent.state.commits);
  const goesOn = (place) =>
    after.get(place) === before.get(place) || ![undefined, EMPTY, ...committed].includes(after.get(place));
  const isCommitted = (place) => model.contents.get(state.commits[0]).includes(after.get(place));
  return [...parent.earlier, ...[...before].map(([place, content]) => ({ place, content }))]
    .filter(({ place }) => place === undefined || goesOn(place))
    .map(({ place, content }) => (isCommitted(place) ? { content } : { place, content }));
}

const withoutRepeats = (versions) => [...new Map(versions.map((one) => [`${one.place} ${one.content}`, one])).values()];

/** Each piece of a snapshot that went must be somewhere else, or an earlier version of what one that stays has. */
function requireReplaced(model, world, gone) {
  const holders = [...model.snapshots, ...model.checkouts.values()];
  const onBranches = sh(world.repo, "git rev-list --branches").split("\n");
  const held = new Set([
    EMPTY,
    ...withContents(
      model,
      onBranches.filter((commit) => model.pushed.has(commit)),
    ),
    ...holders.flatMap(({ state }) => heldBy(model, state)),
    ...model.snapshots.flatMap(({ earlier, isUndo }) => (isUndo ? [] : earlier.map(({ content }) => content))),
  ]);
  const lost = workOf(gone.state).filter((piece) => !held.has(piece));
  const names = lost.map((piece) => Object.keys(gone.state.files).find((name) => gone.state.files[name] === piece));
  const what = names.map((name, index) => name ?? lost[index]).join(", ");
  assert.ok(lost.length === 0, `${gone.workspace}/${gone.snapshot} was deleted with the only copy of: ${what}`);
}
