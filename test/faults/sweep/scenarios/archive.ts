import { existsSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import {
  AFTER_TAKEN_PATH,
  aboutLayers,
  archive,
  changing,
  DEPENDENCIES,
  doctor,
  every,
  moving,
  restoreAll,
  WITH_DOCTOR,
  withLayer,
  withSecondRoot,
} from "./steps.js";

const withOptions = (options) => (world) => ["archive", { ...archive(world)[1], ...options }];
const inBackground = withOptions({ background: true });
const aboutRegistration = (point, { changes }) => changes && /\/repo\/\.git|journals|^git /.test(point);
const aboutHandOver = (point, { changes }) => changes && /journals\/removal-|record\.json|ws-archive-\*-0/.test(point);

/** The detached process is one that ends at once, as if it had been killed. */
function withDeadRemover(world) {
  writeFileSync(`${world.root}.cjs`, "process.stdin.resume();");
  renameSync(`${world.root}.cjs`, `${world.root}/../remover.cjs`);
  world.sh(`cd trees/task; ${DEPENDENCIES}`);
  world.rememberWork();
}

const onceRemoverHasEnded = (way) => (world) => {
  const folder = `${world.store}/journals`;
  for (const name of existsSync(folder) ? readdirSync(folder) : []) world.sh(`flock ${folder}/${name} true`);
  return way(world);
};

/** The lock comes back with the worktree, and is then not litter. */
async function restoreAndUnlock(world) {
  await world.run(withOptions({ unlock: true }));
  await world.run(() => ["unarchive", { workspace: world.ws }]);
  world.sh("grep -qx agent repo/.git/worktrees/task/locked; git -C repo worktree unlock ../trees/task");
  world.requireWork();
}

export default [
  {
    name: "archive of a locked worktree",
    prepare: [(world) => world.sh("git -C repo worktree lock --reason agent ../trees/task")],
    operation: withOptions({ unlock: true }),
    errors: aboutRegistration,
    ways: { archive: restoreAndUnlock },
  },
  { name: "archive with its branch", operation: withOptions({ deleteBranch: true }), errors: aboutRegistration },
  {
    name: "archive in the background",
    prepare: [withDeadRemover],
    operation: inBackground,
    errors: aboutHandOver,
    ways: { unarchive: onceRemoverHasEnded(restoreAll), doctor: onceRemoverHasEnded(doctor) },
  },
  { name: "archive", operation: archive, errors: every, kills: every },
  { name: "archive with layers", prepare: [withLayer], operation: archive, errors: aboutLayers },
  { name: "archive of two roots", prepare: [withSecondRoot], operation: archive, errors: moving, ways: WITH_DOCTOR },
  { name: "archive, then a taken path", operation: archive, kills: changing, ways: AFTER_TAKEN_PATH },
];
