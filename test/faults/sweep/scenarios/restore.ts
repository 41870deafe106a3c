import {
  AFTER_TAKEN_PATH,
  aboutLayers,
  archiveAndCollect,
  every,
  moving,
  unarchive,
  WITH_DOCTOR,
  withLayer,
  withSecondRoot,
} from "./steps.js";

export default [
  { name: "unarchive", prepare: [archiveAndCollect], operation: unarchive, errors: every, kills: every },
  { name: "unarchive with layers", prepare: [withLayer, archiveAndCollect], operation: unarchive, errors: aboutLayers },
  {
    name: "unarchive of two roots",
    prepare: [withSecondRoot, archiveAndCollect],
    operation: unarchive,
    errors: moving,
    ways: WITH_DOCTOR,
  },
  {
    name: "unarchive, then a taken path",
    prepare: [archiveAndCollect],
    operation: unarchive,
    kills: moving,
    ways: AFTER_TAKEN_PATH,
  },
];
