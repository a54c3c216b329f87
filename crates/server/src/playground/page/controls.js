// The controls that hold no state but their own: the theme, the limits, and copying.

import { find, make } from "./dom.js";
import { recall, remember } from "./storage.js";

const panel = find("limits", HTMLDetailsElement);
const fields = [...panel.querySelectorAll("input")];

/** @returns {Record<string, number> | undefined} the request's `limits` */
export function limits() {
  const given = fields.filter(({ value }) => value);
  const scaled = given.map(({ name, value }) => [name, Math.round(Number(value) * (name.endsWith("Ms") ? 1000 : 1))]);
  return given.length ? Object.fromEntries(scaled) : undefined;
}

/** @param {() => void} onLimitChange */
export function setUpControls(onLimitChange) {
  for (const field of fields) {
    field.value = recall(`limit/${field.name}`) ?? "";
    field.addEventListener("input", () => {
      remember(`limit/${field.name}`, field.value);
      onLimitChange();
    });
  }
  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element) || panel.contains(target)) return;
    panel.open = target.matches("#result button[name]");
    // CPU time follows the time limit.
    if (panel.open) (fields.find(({ name }) => name === target.getAttribute("name")) ?? fields[0]).focus();
  });
  panel.addEventListener("keydown", ({ key }) => (panel.open &&= key !== "Escape"));

  const { dataset } = document.documentElement;
  dataset.theme = recall("theme") ?? "";
  find("theme", HTMLElement).addEventListener("click", () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    remember("theme", (dataset.theme = isDark ? "light" : "dark"));
  });
}

/**
 * Makes a button copy a text, and say so for a moment.
 * @param {HTMLElement} button
 * @param {() => Promise<string> | string} getText
 */
export function copyOnClick(button, getText) {
  const label = button.textContent;
  button.addEventListener("click", async () => {
    // `navigator.clipboard` is missing on a page that came over plain HTTP, and this works everywhere.
    const area = Object.assign(make("textarea", "offscreen"), { value: await getText() });
    button.after(area);
    area.select();
    button.textContent = document.execCommand("copy") ? "Copied" : "Not copied";
    area.remove();
    button.focus();
    setTimeout(() => (button.textContent = label), 2000);
  });
}
