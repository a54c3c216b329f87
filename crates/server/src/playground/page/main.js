// Wires the controls to the drafts, the server and the results.

import { loadBalance, loadLanguages, loadPrices, Refusal } from "./api.js";
import { copyOnClick, limits, setUpControls } from "./controls.js";
import { find, make } from "./dom.js";
import { contentOf, draftOf, Drafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { jobOf, MODES } from "./job.js";
import { linkTo, PREFIX, readLink } from "./link.js";
import { Purchases } from "./purchases.js";
import { Results } from "./results.js";
import { samplesOf } from "./samples.js";
import { SNIPPETS } from "./snippets.js";
import { Sources } from "./sources.js";
import { recall, remember } from "./storage.js";

/**
 * @import {Language} from "./api.js"
 * @import {Mode} from "./samples.js"
 */

const NEEDS_KEY = ["unauthorized", "payment_required", "insufficient_credit"];
const MAY_BE_CHARGED = "It may have been charged. Running it again unchanged gets its result, and never costs twice.";
const LONGEST_RETRY_MS = 10_000;

const element = (/** @type {string} */ id) => find(id, HTMLElement);
const [languageMenu, versionMenu, draftMenu] = ["language", "version", "draft"].map((id) =>
  find(id, HTMLSelectElement),
);
const [go, key] = [find("go", HTMLButtonElement), find("key", HTMLInputElement)];
const [results, purchases] = [new Results(element("result")), new Purchases()];
const [sources, snippet] = [new Sources(onEdit), new Editor(element("snippet"))];

/** @type {Language[]} */
let languages = [];
/** @type {Map<string, Drafts>} by language and mode */
const allDrafts = new Map();
/** @type {AbortController | undefined} */
let running;

const radios = (/** @type {string} */ id) => [...element(id).querySelectorAll("input")];
const chosen = (/** @type {string} */ id) => radios(id).find((radio) => radio.checked)?.value ?? "";
/** @type {(id: string, value: ?string) => void} */
const choose = (id, value) => radios(id).forEach((radio) => (radio.checked ||= radio.value === value));
const mode = () => /** @type {Mode} */ (chosen("mode"));
const language = () => languages[languageMenu.selectedIndex];
/** Empty for the default, which follows the server's. */
const version = () => (versionMenu.selectedIndex > 0 ? versionMenu.value : "");
const examples = () => samplesOf(language(), mode()).map((sample) => draftOf(sample.title, sample));
const messageOf = (/** @type {unknown} */ error) => (error instanceof Error ? error.message : String(error));
const job = () =>
  jobOf(mode(), drafts().current, { language: language().name, version: version() || undefined, limits: limits() });

function drafts() {
  const place = `${language().name}/${mode()}`;
  const found = allDrafts.get(place) ?? new Drafts(place, examples()[0]);
  allDrafts.set(place, found);
  return found;
}

async function run() {
  const [kind, { names }, own] = [mode(), language(), (running = new AbortController())];
  choose("view", "result");
  element("key-error").textContent = "";
  showControls();
  results.start();
  sources.markFailure("");
  element("answer").scrollIntoView({ block: "nearest" });
  try {
    const answer = await purchases.send(job(), { key: key.value.trim(), signal: own.signal, listen: results.hear });
    if (!own.signal.aborted) sources.markFailure(results[kind](answer), names[kind]);
  } catch (error) {
    if (!own.signal.aborted) showError(error);
  }
  if (running === own) running = undefined;
  showControls();
  showBalance();
}

function stop() {
  running?.abort();
  running = undefined;
  results.stop("skip", "Stopped", purchases.charges(MODES[mode()].path) ? MAY_BE_CHARGED : "");
  showControls();
}

/** @param {unknown} error */
function showError(error) {
  if (!(error instanceof Refusal)) {
    const charge = purchases.charges(MODES[mode()].path) ? ` ${MAY_BE_CHARGED}` : "";
    results.stop("fail", "No answer from the server", messageOf(error) + charge);
  } else if (NEEDS_KEY.includes(error.code)) {
    results.stop("fail", "Enter an API key that has credit", error.message);
    // On a phone, the field and the result are not on the screen together.
    element("key-error").textContent = key.value.trim() ? error.message : "Enter an API key that has credit.";
    key.hidden = false;
    key.focus();
  } else results.stop("fail", "Not run", error.message);
}

async function showBalance() {
  const secret = key.value.trim();
  const balance = secret && (await loadBalance(secret).catch(() => ""));
  if (secret === key.value.trim()) element("balance").textContent = balance && `$${balance} left`;
}

function onEdit() {
  drafts().save();
  // A reload would otherwise open the link again, and not this draft.
  if (location.hash) history.replaceState(null, "", location.pathname + location.search);
  showDraftMenu();
  showControls();
}

function showLanguage() {
  const { name, versions, verify } = language();
  versionMenu.replaceChildren(...versions.map((version) => new Option(version)));
  versionMenu.selectedIndex = Math.max(versions.indexOf(recall(`version/${name}`) ?? ""), 0);
  versionMenu.disabled = versions.length < 2;
  radios("mode").forEach((radio) => (radio.disabled = radio.value === "verify" && !verify));
  if (mode() === "verify" && !verify) choose("mode", "run");
  remember("language", name);
  switchDraft();
}

/** No result stays beside code that it is not about. */
function switchDraft() {
  running?.abort();
  running = undefined;
  results.clear();
  remember("mode", mode());
  showDraft();
  sources.markFailure("");
}

function showDraft() {
  const [{ name, main }, { input: inputTitle, hint }] = [language(), MODES[mode()]];
  const inputLanguage = { run: "", verify: name, test: "json" }[mode()];
  drafts().refresh();
  sources.show(drafts().current, {
    language: name,
    codeTitle: mode() === "run" ? main : "Code",
    inputTitle,
    inputLanguage,
  });
  element("input-hint").textContent = hint;
  element("sources").dataset.mode = mode();
  showDraftMenu();
  showControls();
}

function showDraftMenu() {
  const { title, number } = drafts().current;
  /** @type {(label: string, titles: string[]) => HTMLElement[]} */
  const group = (label, titles) =>
    titles.length ? [Object.assign(make("optgroup", "", ...titles.map((it) => new Option(it))), { label })] : [];
  const [own, others] = [
    drafts()
      .numbers()
      .map((it) => `Draft ${it}`),
    examples().map((it) => it.title),
  ];
  const linked = [...own, ...others].includes(title) ? [] : [new Option(title)];
  draftMenu.replaceChildren(...linked, ...group("Your drafts", own), ...group("Examples", others));
  draftMenu.value = title;
  element("delete").hidden = !number;
}

function showControls() {
  const [{ path, verb }, view] = [MODES[mode()], chosen("view")];
  element("verb").textContent = running ? "Stop" : verb;
  element("price").textContent = !running && purchases.charges(path) ? `$${purchases.prices[path]}` : "";
  key.hidden &&= Object.keys(purchases.prices).length === 0;
  go.classList.toggle("running", Boolean(running));
  element("limits").classList.toggle("set", Boolean(limits()));
  element("result").hidden = view !== "result";
  element("snippet").hidden = element("copy").hidden = view === "result";
  if (view !== "result") snippet.open({ name: "", text: snippetText() }, "The request", view);
}

function snippetText() {
  try {
    return SNIPPETS[chosen("view")](job(), MODES[mode()].path in purchases.prices);
  } catch (error) {
    return messageOf(error);
  }
}

function chooseDraft() {
  const example = examples().find(({ title }) => title === draftMenu.value);
  if (example) drafts().current = example;
  else drafts().open(Number(draftMenu.value.split(" ")[1]));
  switchDraft();
}

function deleteDraft() {
  if (!confirm(`Delete ${drafts().current.title}?`)) return;
  drafts().deleteCurrent(examples()[0]);
  switchDraft();
}

async function share() {
  const link = await linkTo({
    language: language().name,
    version: version(),
    mode: mode(),
    ...contentOf(drafts().current),
  });
  history.replaceState(null, "", link);
  return link;
}

/** A link never runs by itself, since that could cost money. */
async function openLink() {
  if (!location.hash.startsWith(PREFIX)) return;
  try {
    const shared = await readLink(location.hash);
    const { verify, versions } = languages.find(({ name }) => name === shared.language) ?? {};
    if (!versions) throw new Error(`It is for \`${shared.language}\`, which this server does not have.`);
    if (!["run", "test", verify && "verify"].includes(shared.mode)) throw new Error("This server lacks its mode.");
    languageMenu.value = shared.language;
    choose("mode", shared.mode);
    drafts().current = draftOf("From a link", shared);
    showLanguage();
    versionMenu.selectedIndex = Math.max(versions.indexOf(shared.version), 0);
    if (shared.version && shared.version !== versionMenu.value) {
      results.stop("skip", "Another version", `The link is for ${shared.version}, which this server does not have.`);
    }
  } catch (error) {
    results.stop("fail", "The link cannot be opened", messageOf(error));
  }
}

/** The server may be restarting, or still be installing its first language. */
async function loadOffer() {
  for (let pause = 500; ; pause = Math.min(2 * pause, LONGEST_RETRY_MS)) {
    try {
      [languages, purchases.prices] = await Promise.all([loadLanguages(), loadPrices()]);
      if (languages.length > 0) return;
      throw new Error("The server has none at the moment.");
    } catch (error) {
      results.stop("fail", "The languages cannot be loaded", `${messageOf(error)} The page keeps trying.`);
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
}

function listen() {
  languageMenu.addEventListener("change", showLanguage);
  versionMenu.addEventListener("change", () => {
    remember(`version/${language().name}`, version());
    switchDraft();
  });
  draftMenu.addEventListener("change", chooseDraft);
  element("delete").addEventListener("click", deleteDraft);
  element("mode").addEventListener("change", switchDraft);
  element("view").addEventListener("change", showControls);
  key.addEventListener("input", () => (element("balance").textContent = ""));
  copyOnClick(element("copy"), snippetText);
  copyOnClick(element("share"), share);
  addEventListener("hashchange", openLink);
  addEventListener("storage", ({ key }) => key?.includes("/draft/") && showDraft());
  // The second click of a double click would stop the run, or buy another.
  go.addEventListener("click", ({ detail }) => detail > 1 || (running ? stop() : run()));
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey || event.target === key)) return;
    event.preventDefault();
    // A held key would buy a run for each repeat.
    if (!running && !event.repeat) run();
  });
}

setUpControls(() => languages.length && showControls());
await loadOffer();
languages.sort((a, b) => a.title.localeCompare(b.title));
languageMenu.append(...languages.map(({ title, name }) => new Option(title, name)));
const first = [recall("language"), "python"].find((name) => languages.some((it) => it.name === name));
if (first) languageMenu.value = first;
choose("mode", recall("mode"));
showLanguage();
await openLink();
listen();
go.disabled = false;
