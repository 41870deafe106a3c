// What the sweep interrupts. Each scenario builds its starting point in a world, names one operation, and lists
// the ways to go on after it; every way must end with all work in place and no litter.
import archive from "./scenarios/archive.js";
import checkpoint from "./scenarios/checkpoint.js";
import git from "./scenarios/git.js";
import goingBack from "./scenarios/going-back.js";
import mirror from "./scenarios/mirror.js";
import restore from "./scenarios/restore.js";
import retention from "./scenarios/retention.js";
import { EITHER_COMMAND, none } from "./scenarios/steps.js";

export const SCENARIOS = [...archive, ...checkpoint, ...restore, ...goingBack, ...git, ...retention, ...mirror].map(
  ({ errors = none, ...scenario }) => ({
    prepare: [],
    errors,
    kills: (point, call) => errors(point, call) && call.changes,
    ways: EITHER_COMMAND,
    ...scenario,
  }),
);
