import { fingerprint } from "./fingerprint.js";

const SHARED_FILE = /^(config|description|shallow|info\/(exclude|refs)|rr-cache\/.*)$/;

/** A fingerprint without what a checkout shares with other worktrees, and without those that lie in its `.xum`. */
export function ownState(dir) {
  const { files, checkouts } = fingerprint(dir);
  const without = (object, pattern) => Object.fromEntries(Object.entries(object).filter(([key]) => !pattern.test(key)));
  const own = ({ refs, state, missingObjects, ...rest }) => ({
    ...rest,
    missingObjects: missingObjects.filter((line) => !line.startsWith("0000")),
    refs: refs.filter((line) => /^refs\/(bisect|worktree|rewritten)\//.test(line)),
    state: without(state, SHARED_FILE),
  });
  const outer = Object.entries(without(checkouts, /^\.\/\.xum\/trees\//));
  return {
    files: without(files, /\/\.git(\/|$)|^\.\/\.xum(\/trees(\/.*)?)?$/),
    checkouts: Object.fromEntries(outer.map(([key, checkout]) => [key, own(checkout)])),
  };
}
