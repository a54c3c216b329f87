// What the browser keeps between visits, for all its tabs. It may refuse, or be full, and then the page only forgets.

const PREFIX = "tollbox/1/";
/** @type {Map<string, string>} what the browser refused */
const thisVisit = new Map();

/** @type {<T>(use: (storage: Storage) => T) => T | undefined} */
function attempt(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** @param {string} name */
export const recall = (name) => thisVisit.get(name) ?? attempt((storage) => storage.getItem(PREFIX + name)) ?? null;

/** @type {(name: string, value: string) => void} */
export function remember(name, value) {
  thisVisit.set(name, value);
  attempt((storage) => {
    storage.setItem(PREFIX + name, value);
    thisVisit.delete(name);
  });
}

/** @param {string} name */
export function forget(name) {
  thisVisit.delete(name);
  attempt((storage) => storage.removeItem(PREFIX + name));
}

/**
 * The rest of each name that begins with `start`.
 * @param {string} start
 */
export function namesAfter(start) {
  const stored = (attempt(Object.keys) ?? []).filter((name) => name.startsWith(PREFIX));
  const names = new Set([...thisVisit.keys(), ...stored.map((name) => name.slice(PREFIX.length))]);
  return [...names].filter((name) => name.startsWith(start)).map((name) => name.slice(start.length));
}
