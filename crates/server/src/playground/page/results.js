// Shows an answer. All of it comes from untrusted code, and goes on the page as text or as an image.

import { caseRow, markOf } from "./cases.js";
import { make, present } from "./dom.js";
import { members, valueAt } from "./json.js";
import { Output } from "./output.js";
import { banner, note, prose, row, streams, time } from "./parts.js";

/**
 * @import {Artifact, Outcome, Report, Verification} from "./api.js"
 * @import {Child} from "./dom.js"
 * @import {Mark} from "./parts.js"
 */

/** @type {Record<string, string>} */
const STATUSES = {
  ok: "Finished",
  compile_error: "Does not compile",
  runtime_error: "Runtime error",
  timeout: "Out of time",
  memory_limit: "Out of memory",
  output_limit: "Too much output",
};
const IMAGE = /^image\/(?:png|jpeg|gif|webp|svg\+xml)$/;
const FAILURES_OPENED = 3;

/** `run`, `verify` and `test` each show the text of an answer, and return what it says of a failure. */
export class Results {
  #host;
  #welcome;
  #live = new Output();

  /** @param {HTMLElement} host */
  constructor(host) {
    this.#host = host;
    this.#welcome = [...host.children];
  }

  clear() {
    this.#live = new Output();
    this.#show(...this.#welcome);
  }

  start() {
    this.#live = new Output();
    this.#show(banner("busy", "Running…"), this.#live.element);
  }

  /** @type {import("./api.js").Listener} */
  hear = (stream, text) => {
    const [host, live] = [this.#host, this.#live];
    live.add(stream, text, () => {
      const isFollowing = host.scrollHeight - host.scrollTop - host.clientHeight < 40;
      if (live.draw().isConnected && isFollowing) host.scrollTop = host.scrollHeight;
    });
  };

  /** @type {(mark: Mark, title: string, detail?: string) => void} Keeps what was printed so far. */
  stop(mark, title, detail) {
    this.#host.replaceChildren(banner(mark, title, detail), this.#live.draw());
  }

  /** @param {string} text */
  run(text) {
    const outcome = /** @type {Outcome} */ (JSON.parse(text));
    const { status, message, stdout, stderr, artifacts = [] } = outcome;
    // What was heard has the two streams in their order, if it is all there.
    const isHeard = this.#live.text("stdout") === stdout && this.#live.text("stderr") === stderr;
    const printed = (stdout || stderr) && (isHeard ? this.#live.draw() : streams(outcome));
    const title = banner(status === "ok" ? "pass" : "fail", STATUSES[status] ?? status, message, figures(outcome));
    const nothing = !artifacts.length && note("It printed nothing.");
    this.#show(title, ...artifacts.map(artifact), printed || nothing, ...remarks(outcome));
    // A long output ends with its error, and a plot comes first.
    if (!artifacts.length && status !== "compile_error") this.#host.scrollTop = this.#host.scrollHeight;
    return status === "ok" ? "" : `${message}\n${stderr}`;
  }

  /** @param {string} text */
  verify(text) {
    const answer = /** @type {Verification} */ (JSON.parse(text));
    const { verdict, reason, tests, stderr, artifacts = [] } = answer;
    const passed = verdict === "pass";
    const rows = failuresFirst(tests, ({ result }) => result).map(({ name, result, message }) => {
      const body = message ? () => [prose(message, "message")] : undefined;
      return row(/** @type {Mark} */ (result), name, "", result === "fail", body);
    });
    const title = banner(passed ? "pass" : "fail", passed ? "Pass" : "Fail", reason, figures(answer));
    this.#show(title, ...rows, ...artifacts.map(artifact), streams(answer), ...remarks(answer));
    return passed ? "" : `${reason}\n${stderr}`;
  }

  /** @param {string} text */
  test(text) {
    const report = /** @type {Report} */ (JSON.parse(text).data);
    const { total, passed, compile, warnings = [] } = report;
    const texts = members(valueAt(text, ["data", "results"]) ?? "");
    const isBroken = compile && compile.exitCode !== 0;
    const results = failuresFirst(report.results, markOf);
    const rows = results.map((result, place) => {
      const isOpen = place < FAILURES_OPENED && !result.passed && !isBroken;
      return caseRow(result, texts[result.index][1], report, isOpen);
    });
    const how = report.mode === "function" ? `Called \`${report.function}\`` : "Fed the program";
    const detail = isBroken ? "The code does not compile." : `${how} once for each case.`;
    const title = banner(passed === total ? "pass" : "fail", `${passed} of ${total} passed`, detail);
    this.#show(title, ...warnings.map(note), isBroken && streams(compile), ...rows);
    return isBroken ? compile.stderr : passed === total ? "" : `${results[0].message}\n${results[0].stderr}`;
  }

  /** @param {Child[]} children */
  #show(...children) {
    this.#host.replaceChildren(...present(children));
    this.#host.scrollTop = 0;
  }
}

/** @type {<T>(items: T[], classify: (item: T) => string) => T[]} */
const failuresFirst = (items, classify) =>
  ["fail", "skip", "pass"].flatMap((mark) => items.filter((item) => classify(item) === mark));

/** @param {Outcome} outcome */
function figures({ status, compile, durationMs, memoryKb, exitCode }) {
  const build = compile ? [`build ${time(compile.durationMs)}`] : [];
  const run = [time(durationMs), `${(memoryKb / 1024).toFixed(1)} MiB`, `exit ${exitCode}`];
  return status === "compile_error" ? build : [...build, ...run];
}

/** @param {Outcome} outcome */
function remarks({ status, truncated, compile, warnings = [] }) {
  const hasWarnings = status !== "compile_error" && compile && (compile.stdout || compile.stderr);
  return [
    truncated && note("The server cut the middle of the output."),
    ...warnings.map(note),
    hasWarnings && row("skip", "The compiler's output", "", false, () => [streams(compile)]),
  ];
}

/** @param {Artifact} file */
function artifact({ name, mediaType, encoding, content }) {
  const data = encoding === "base64" ? `;base64,${content}` : `,${encodeURIComponent(content)}`;
  const link = Object.assign(make("a", "", name), { href: `data:application/octet-stream${data}`, download: name });
  // In an image element, not even an SVG can run a script or load anything.
  const image = IMAGE.test(mediaType) && Object.assign(make("img"), { src: `data:${mediaType}${data}`, alt: name });
  return make("figure", "", image, make("figcaption", "", link));
}
