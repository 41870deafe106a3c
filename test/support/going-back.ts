// A checkout that goes back, main or linked, and what is its own.
import { readWorkspace } from "../../src/store/records.js";
import { gitSandbox } from "../git/support.js";
import { archiverOf } from "./library.js";
import { ownState } from "./own-state.js";

/** `sh` runs in the checkout, which is $REPO if `isMain` and otherwise $WS. Its workspace is `w`. */
export function goingBack({ isMain = false, script = "" } = {}) {
  const box = gitSandbox();
  const path = isMain ? box.repo : box.ws;
  const archiver = archiverOf(box);
  const sh = (text, cwd = path) => box.sh(text, cwd);
  sh(script);
  return {
    ...{ ...box, path, archiver, sh },
    keep: (options) => archiver.archive({ path, workspaceId: "w", keep: true, ...options }),
    save: (options) => archiver.checkpoint({ path, workspaceId: "w", ...options }),
    back: (snapshot, options) => archiver.unarchive({ workspace: "w", snapshot, inPlace: true, ...options }),
    undo: (options) => archiver.undo({ path, ...options }),
    record: (id = "w") => readWorkspace(box.store, id),
    own: () => ownState(path),
  };
}

/** For `onProgress`: acts once, when a phase begins. */
export function when(wanted, act) {
  let hasRun = false;
  return ({ phase }) => {
    if (phase === wanted && !hasRun) act();
    hasRun ||= phase === wanted;
  };
}
