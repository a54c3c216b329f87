// Shows an answer. All of it comes from untrusted code, and goes on the page as text or as an image.

import { differences } from "./diff.js";
import { make, present, spans } from "./dom.js";
import { layOut } from "./snippets.js";

/** @import {Artifact, Case, Compile, Outcome, Report, Verification} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @typedef {"pass" | "fail" | "skip" | "busy"} Mark */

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

export class Results {
  #host;
  #live = make("pre", "output");
  /** @type {Record<string, string>} */
  #heard = {};

  /** @param {HTMLElement} host */
  constructor(host) {
    this.#host = host;
  }

  start() {
    [this.#live, this.#heard] = [make("pre", "output"), { stdout: "", stderr: "" }];
    this.#show(banner("busy", "Running…"), this.#live);
  }

  /** @type {import("./api.js").Listener} */
  hear = (stream, text) => {
    const host = this.#host;
    const isFollowing = host.scrollHeight - host.scrollTop - host.clientHeight < 40;
    this.#heard[stream] += text;
    this.#live.append(make("span", stream, text));
    if (isFollowing) host.scrollTop = host.scrollHeight;
  };

  /**
   * Keeps what was printed so far.
   * @param {Mark} mark
   * @param {string} title
   * @param {string} [detail]
   */
  stop(mark, title, detail) {
    this.#show(banner(mark, title, detail), this.#live);
  }

  /** @param {Outcome} outcome */
  run(outcome) {
    const { status, message, stdout, stderr } = outcome;
    // What was heard has the two streams in their order, if it is all there.
    const isHeard = this.#heard.stdout === stdout && this.#heard.stderr === stderr;
    const printed = stdout || stderr ? (isHeard ? this.#live : streams(outcome)) : null;
    const more = extras(outcome);
    const title = banner(status === "ok" ? "pass" : "fail", STATUSES[status] ?? status, message, figures(outcome));
    this.#show(title, printed ?? (!more.length && make("p", "note", "It printed nothing.")), ...more);
  }

  /** @param {Verification} answer */
  verify(answer) {
    const passed = answer.verdict === "pass";
    const rows = answer.tests.map(({ name, result, message }) => {
      const said = message && prose(message, "message");
      return row(/** @type {Mark} */ (result), name, "", result === "fail", said);
    });
    const title = banner(passed ? "pass" : "fail", passed ? "Pass" : "Fail", answer.reason, figures(answer));
    this.#show(title, ...rows, streams(answer), ...extras(answer));
  }

  /** @param {{data: Report}} answer */
  test({ data: report }) {
    const { total, passed, compile } = report;
    const isBroken = compile && compile.exitCode !== 0;
    const opened = report.results.filter((it) => !it.passed && !isBroken).slice(0, FAILURES_OPENED);
    const how = report.mode === "function" ? `Called \`${report.function}\`` : "Fed the program";
    const detail = isBroken ? "The code does not compile." : `${how} once for each case, in a fresh sandbox.`;
    const title = banner(passed === total ? "pass" : "fail", `${passed} of ${total} passed`, detail);
    const rows = report.results.map((result) => caseRow(result, report, opened.includes(result)));
    this.#show(title, isBroken && streams(compile), ...rows);
  }

  /** @param {Child[]} children */
  #show(...children) {
    this.#host.replaceChildren(...present(children));
  }
}

/** @type {(mark: Mark, title: string, detail?: ?string, figures?: string[]) => HTMLElement} */
function banner(mark, title, detail, figures = []) {
  const numbers = make("span", "figures", ...figures.map((figure) => make("span", "", figure)));
  const element = make("div", `banner ${mark}`, sign(mark), make("strong", "", title), numbers);
  element.append(...present([detail && prose(detail)]));
  element.role = "status";
  return element;
}

/**
 * The server's messages put code between backticks.
 * @param {string} text
 */
function prose(text, className = "") {
  const parts = text.split(/`([^`\n]+)`/);
  return make("p", className, spans(parts.map((part, index) => [index % 2 ? "quoted" : "", part])));
}

/** @param {Mark} mark */
function sign(mark) {
  return Object.assign(make("span", `sign ${mark}`), { role: "img", ariaLabel: mark });
}

/** @param {number} ms */
const time = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(2)} s`);

/** @param {Outcome} outcome */
function figures({ status, compile, durationMs, memoryKb, exitCode }) {
  const build = compile ? [`build ${time(compile.durationMs)}`] : [];
  const run = [time(durationMs), `${(memoryKb / 1024).toFixed(1)} MiB`, `exit ${exitCode}`];
  return status === "compile_error" ? build : [...build, ...run];
}

/** @param {{stdout: string, stderr: string}} printed */
function streams({ stdout, stderr }) {
  return (stdout || stderr) && make("pre", "output", make("span", "stdout", stdout), make("span", "stderr", stderr));
}

/** @param {Outcome} outcome */
function extras({ status, truncated, compile, artifacts = [] }) {
  const warnings = status !== "compile_error" && compile && streams(compile);
  return present([
    truncated && make("p", "note", "The middle of the output was cut."),
    ...artifacts.map(artifact),
    warnings && row("skip", "The compiler's output", "", false, warnings),
  ]);
}

/** @param {Artifact} file */
function artifact({ name, mediaType, encoding, content }) {
  const data = encoding === "base64" ? `;base64,${content}` : `,${encodeURIComponent(content)}`;
  const link = Object.assign(make("a", "", name), { href: `data:application/octet-stream${data}`, download: name });
  // In an image element, not even an SVG can run a script or load anything.
  const image = IMAGE.test(mediaType) && Object.assign(make("img"), { src: `data:${mediaType}${data}`, alt: name });
  return make("figure", "", image, make("figcaption", "", link));
}

/** @type {(mark: Mark, name: string, note: string, isOpen: boolean, ...body: Child[]) => HTMLElement} */
function row(mark, name, note, isOpen, ...body) {
  const heading = [sign(mark), make("code", "", name), make("span", "figures", note)];
  if (!present(body).length) return make("div", "row", make("div", "heading", ...heading));
  const element = make("details", "row", make("summary", "heading", ...heading), make("div", "body", ...body));
  return Object.assign(element, { open: isOpen });
}

/** @type {(result: Case, report: Report, isOpen: boolean) => HTMLElement} */
function caseRow(result, report, isOpen) {
  const { status, passed, args, message } = result;
  const isFed = report.mode === "stdin";
  const show = (/** @type {unknown} */ value) => (isFed && typeof value === "string" ? value.trimEnd() : layOut(value));
  const input = args ? `${report.function}(${args.map(show).join(", ")})` : show(result.input);
  const name = result.name ?? (input.slice(0, 200).replace(/\s+/g, " ") || `Case ${result.index + 1}`);
  const [expected, actual] = [result.expected, result.actual].map(show);
  const isWrong = status === "wrong_answer";
  const marked = isWrong ? differences(expected, actual).map(spans) : [expected, actual];
  /** @type {(label: string, className: string, value: Child) => HTMLElement[]} */
  const field = (label, className, value) => [make("dt", "", label), make("dd", className, value)];
  const fields = make(
    "dl",
    "",
    ...(name === input ? [] : field("Input", "", input)),
    ...field("Expected", isWrong ? "expected" : "", marked[0]),
    ...(passed || isWrong ? field("Actual", isWrong ? "actual" : "", marked[1]) : []),
  );
  const mark = passed ? "pass" : status === "skipped" ? "skip" : "fail";
  const printed = streams({ stdout: isFed && (passed || isWrong) ? "" : result.stdout, stderr: result.stderr });
  return row(mark, name, time(result.durationMs), isOpen, message && prose(message, "message"), fields, printed);
}
