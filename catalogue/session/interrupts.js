// Interrupts JavaScript cells. Node delivers signals through the event loop, which a busy cell never returns to, so a
// second thread waits for SIGINT. It asks the main thread to end the cell, and terminates what is running there if
// no answer comes.
//
// Node needs `--no-force-async-hooks-checks`, or it aborts when a timer's callback is terminated.
"use strict";

const process = require("node:process");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

// The threads share one integer: the running cell's number, or one of these.
const IDLE = 0;
const TERMINATING = -1;
const ANSWER_TIMEOUT_MS = 50;
const TERMINATION_MS = 20;
// A signal takes a moment to reach the thread, so one that finds a younger cell was meant for the cell before.
const SIGNAL_DELAY_NS = 20_000_000n;

/** @param {(cell: number) => void} onInterrupt */
function watchInterrupts(onInterrupt) {
  const state = new Int32Array(new SharedArrayBuffer(4));
  const startTime = new BigInt64Array(new SharedArrayBuffer(8));
  // This serves until the thread takes the signal over. It also keeps a cell's own listener from taking it back.
  process.on("SIGINT", () => onInterrupt(Atomics.load(state, 0)));
  new Worker(__filename, { workerData: { state, startTime }, env: {}, execArgv: [] })
    .on("message", onInterrupt)
    .unref();
  return {
    /** @param {number} cell */
    begin(cell) {
      Atomics.store(startTime, 0, process.hrtime.bigint());
      Atomics.store(state, 0, cell);
    },
    /**
     * False while a termination is under way, which could tear a reply. `onInterrupt` is called after it.
     * @param {number} cell
     */
    end(cell) {
      const hasEnded = Atomics.compareExchange(state, 0, cell, IDLE) === cell;
      if (hasEnded) Atomics.notify(state, 0);
      return hasEnded;
    },
  };
}

/** @param {{ state: Int32Array, startTime: BigInt64Array }} shared */
function watch({ state, startTime }) {
  const { Script } = require("node:vm");
  const session = new (require("node:inspector").Session)();
  session.connectToMainThread();
  const unused = new Int32Array(new SharedArrayBuffer(4));
  const sleep = (/** @type {number} */ milliseconds) => Atomics.wait(unused, 0, 0, milliseconds);
  const script = new Script("action()");
  let target = IDLE;

  /** `breakOnSigint` is the only way in which Node tells a thread of a signal. */
  function runUntilSignal(/** @type {() => void} */ action) {
    Reflect.set(globalThis, "action", action);
    try {
      script.runInThisContext({ breakOnSigint: true });
    } catch {
      // The signal came.
    }
  }

  function stop(/** @type {number} */ cell) {
    for (;;) {
      Atomics.compareExchange(state, 0, TERMINATING, cell);
      parentPort?.postMessage(cell);
      Atomics.wait(state, 0, cell, ANSWER_TIMEOUT_MS);
      if (Atomics.compareExchange(state, 0, cell, TERMINATING) !== cell) return;
      session.post("Runtime.terminateExecution");
      sleep(TERMINATION_MS);
    }
  }

  function stopAtEachSignal() {
    runUntilSignal(() => sleep(Infinity));
    for (;;) {
      runUntilSignal(() => {
        // A repeated signal may have cut the last attempt short.
        const running = Atomics.load(state, 0);
        if (running !== TERMINATING) target = running;
        const age = process.hrtime.bigint() - Atomics.load(startTime, 0);
        if (target !== IDLE && age > SIGNAL_DELAY_NS) stop(target);
        sleep(Infinity);
      });
    }
  }

  // A signal ends the innermost call only. With no call under way it would end the process, hence the outer ones.
  for (;;) {
    runUntilSignal(() => {
      for (;;) runUntilSignal(stopAtEachSignal);
    });
  }
}

if (!isMainThread) watch(workerData);

module.exports = { watchInterrupts };
