import { EventEmitter } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import threads from "node:worker_threads";

/** From now on this process starts no thread: a worker's source runs here, where its calls are seen. */
export function runWorkersInline(require) {
  threads.Worker = inlineWorker(require);
  syncBuiltinESMExports();
}

/** Messages are cloned, as between threads. */
function inlineWorker(require) {
  const port = new EventEmitter();
  const asking = new Map();
  let nextId = 0;
  port.postMessage = (reply) => {
    const { worker, id } = asking.get(reply.id);
    asking.delete(reply.id);
    setImmediate(() => worker.emit("message", { ...structuredClone(reply), id }));
  };
  return class extends EventEmitter {
    constructor(source, { workerData }) {
      super();
      if (port.listenerCount("message") > 0) return;
      const inThread = { isMainThread: false, parentPort: port, workerData };
      const requireInThread = (name) => (name.endsWith("worker_threads") ? inThread : require(name));
      new Function("require", "module", "exports", source)(requireInThread, {}, {});
    }

    postMessage(request) {
      const copy = { ...structuredClone(request), id: nextId++ };
      asking.set(copy.id, { worker: this, id: request.id });
      setImmediate(() => port.emit("message", copy));
    }

    terminate() {}
  };
}
