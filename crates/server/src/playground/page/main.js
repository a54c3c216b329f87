// Wires the controls to the editors, the server and the results.

import { loadOffer, parseExactly, Refusal, send } from "./api.js";
import { find, spans } from "./dom.js";
import { Editor } from "./editor.js";
import { GRAMMARS } from "./grammars.js";
import { highlight } from "./highlight.js";
import { Results } from "./results.js";
import { samplesOf } from "./samples.js";
import { SNIPPETS } from "./snippets.js";
import { recall, remember } from "./storage.js";

/** @import {Job, Language} from "./api.js" */
/** @import {Mode} from "./samples.js" */

const MODES = {
  run: { path: "/api/code/execute", verb: "Run", input: "Standard input", hint: "" },
  verify: { path: "/verify", verb: "Verify", input: "Tests", hint: "They see the code's top-level names" },
  test: { path: "/api/test", verb: "Test", input: "Cases", hint: "The code never sees what is expected" },
};
const NEEDS_KEY = ["unauthorized", "payment_required", "insufficient_credit"];

const element = (/** @type {string} */ id) => find(id, HTMLElement);
const [languageMenu, versionMenu, sampleMenu] = ["language", "version", "sample"].map((id) =>
  find(id, HTMLSelectElement),
);
const [go, key] = [find("go", HTMLButtonElement), find("key", HTMLInputElement)];
const results = new Results(element("result"));
const [code, input] = ["code", "input"].map((id) => new Editor(element(id), onEdit));

/** @type {Language[]} */
let languages = [];
/** @type {Record<string, string>} */
let prices = {};
/** @type {AbortController | undefined} */
let running;

const radios = (/** @type {string} */ id) => [...element(id).querySelectorAll("input")];
const chosen = (/** @type {string} */ id) => radios(id).find((radio) => radio.checked)?.value ?? "";
/** @type {(id: string, value: ?string) => void} */
const choose = (id, value) => radios(id).forEach((radio) => (radio.checked ||= radio.value === value));
const mode = () => /** @type {Mode} */ (chosen("mode"));
const language = () => languages[languageMenu.selectedIndex];
const draft = (/** @type {string} */ part) => `draft/${language().name}/${mode()}/${part}`;

/** @returns {Job} */
function job() {
  const version = versionMenu.selectedIndex > 0 ? { version: versionMenu.value } : {};
  const own = {
    run: () => (input.value ? { stdin: input.value } : {}),
    verify: () => ({ tests: input.value }),
    test: () => cases(input.value),
  }[mode()]();
  return { path: MODES[mode()].path, body: { language: language().name, ...version, code: code.value, ...own } };
}

/**
 * A list of cases, or an object with `tests` and the route's other fields.
 * @param {string} text
 */
function cases(text) {
  try {
    const value = parseExactly(text);
    return value?.tests ? value : { tests: value };
  } catch (error) {
    throw new Refusal("invalid_json", `The cases are not JSON. ${messageOf(error)}`);
  }
}

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

async function run() {
  const [kind, { signal }] = [mode(), (running = new AbortController())];
  choose("view", "result");
  showControls();
  results.start();
  element("answer").scrollIntoView({ block: "nearest" });
  try {
    results[kind](await send(job(), { key: key.value.trim(), signal, listen: results.hear }));
  } catch (error) {
    if (signal.aborted) results.stop("skip", "Stopped");
    else if (!(error instanceof Refusal)) results.stop("fail", "No answer from the server", messageOf(error));
    else if (!NEEDS_KEY.includes(error.code)) results.stop("fail", "Not run", error.message);
    else {
      results.stop("fail", "Enter an API key that has credit", error.message);
      key.focus();
    }
  }
  running = undefined;
  showControls();
}

function onEdit() {
  remember(draft("code"), code.value);
  remember(draft("input"), input.value);
  showControls();
}

function showLanguage() {
  const { versions, verify } = language();
  versionMenu.replaceChildren(...versions.map((version) => new Option(version)));
  versionMenu.disabled = versions.length < 2;
  radios("mode").forEach((radio) => (radio.disabled = radio.value === "verify" && !verify));
  if (mode() === "verify" && !verify) choose("mode", "run");
  remember("language", language().name);
  showMode();
}

function showMode() {
  const [{ name, main }, { input: title, hint }] = [language(), MODES[mode()]];
  const samples = samplesOf(language(), mode());
  const menuTitle = Object.assign(new Option("Examples"), { hidden: true });
  sampleMenu.replaceChildren(menuTitle, ...samples.map((sample) => new Option(sample.title)));
  const inputGrammar = { run: "", verify: name, test: "json" }[mode()];
  code.open(recall(draft("code")) ?? samples[0].code, "Code", GRAMMARS.get(name));
  input.open(recall(draft("input")) ?? samples[0].input, title, GRAMMARS.get(inputGrammar));
  element("code-title").textContent = mode() === "run" ? main : "Code";
  element("input-title").textContent = title;
  element("input-hint").textContent = hint;
  element("sources").dataset.mode = mode();
  remember("mode", mode());
  showControls();
}

function showControls() {
  const [{ path, verb }, view] = [MODES[mode()], chosen("view")];
  element("verb").textContent = running ? "Stop" : verb;
  element("price").textContent = !running && Number(prices[path]) ? `$${prices[path]}` : "";
  go.classList.toggle("running", Boolean(running));
  element("result").hidden = view !== "result";
  element("snippet").hidden = element("copy").hidden = view === "result";
  element("copy").textContent = "Copy";
  if (view === "result") return;
  try {
    element("snippet").replaceChildren(spans(highlight(SNIPPETS[view](job(), path in prices), GRAMMARS.get(view))));
  } catch (error) {
    element("snippet").textContent = messageOf(error);
  }
}

function loadSample() {
  const sample = samplesOf(language(), mode())[sampleMenu.selectedIndex - 1];
  sampleMenu.selectedIndex = 0;
  input.replace(sample.input);
  code.replace(sample.code);
}

async function copySnippet() {
  // There is no clipboard on a page that came over plain HTTP, so it is left selected.
  getSelection()?.selectAllChildren(element("snippet"));
  await navigator.clipboard?.writeText(element("snippet").textContent ?? "");
  element("copy").textContent = navigator.clipboard ? "Copied" : "Selected";
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  remember("theme", (dataset.theme = isDark ? "light" : "dark"));
}

async function start() {
  [languages, prices] = await loadOffer();
  if (languages.length === 0) throw new Error("The server has none at the moment.");
  languages.sort((a, b) => a.title.localeCompare(b.title));
  languageMenu.append(...languages.map(({ title, name }) => new Option(title, name)));
  const first = [recall("language"), "python"].find((name) => languages.some((it) => it.name === name));
  if (first) languageMenu.value = first;
  choose("mode", recall("mode"));
  showLanguage();
  key.hidden = Object.keys(prices).length === 0;
  go.disabled = false;

  languageMenu.addEventListener("change", showLanguage);
  versionMenu.addEventListener("change", showControls);
  sampleMenu.addEventListener("change", loadSample);
  element("mode").addEventListener("change", showMode);
  element("view").addEventListener("change", showControls);
  element("copy").addEventListener("click", copySnippet);
  go.addEventListener("click", () => (running ? running.abort() : run()));
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey || event.target === key)) return;
    event.preventDefault();
    // A held key would buy a run for each repeat.
    if (!running && !event.repeat) run();
  });
}

document.documentElement.dataset.theme = recall("theme") ?? "";
element("theme").addEventListener("click", switchTheme);
start().catch((error) => results.stop("fail", "The languages cannot be loaded", messageOf(error)));
