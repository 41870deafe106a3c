import {
  AFTER_TAKEN_PATH,
  aboutLayers,
  archive,
  changing,
  every,
  moving,
  WITH_DOCTOR,
  withLayer,
  withSecondRoot,
} from "./steps.js";

export default [
  { name: "archive", operation: archive, errors: every, kills: every },
  { name: "archive with layers", prepare: [withLayer], operation: archive, errors: aboutLayers },
  { name: "archive of two roots", prepare: [withSecondRoot], operation: archive, errors: moving, ways: WITH_DOCTOR },
  { name: "archive, then a taken path", operation: archive, kills: changing, ways: AFTER_TAKEN_PATH },
];
