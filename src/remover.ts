// The entry point of the detached process that deletes an archived checkout's files. If it fails, its journal stays.
import workerSource from "embedded:worker";
import { json } from "node:stream/consumers";
import { entryWire } from "./snapshot/wire.js";
import { Pool } from "./system/threads/pool.js";
import { type Handover, removeHandedOver } from "./transaction/archive/background.js";

const pool = new Pool(workerSource, entryWire);
void pool.use(async () => removeHandedOver({ pool }, (await json(process.stdin)) as Handover));
