// What the browser keeps between visits. It may refuse, or be full, and then the page only forgets.

const PREFIX = "tollbox/1/";
/** @type {Map<string, string>} */
const thisVisit = new Map();

/** @param {string} name */
export function recall(name) {
  try {
    return thisVisit.get(name) ?? localStorage.getItem(PREFIX + name);
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {string} value
 */
export function remember(name, value) {
  thisVisit.set(name, value);
  try {
    localStorage.setItem(PREFIX + name, value);
  } catch {
    // It lasts for this visit.
  }
}
