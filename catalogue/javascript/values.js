// Converts JSON to arguments, and results to JSON. Integers past 2^53 are BigInts, and so stay exact.
"use strict";

const { quote } = require("./harness.js");

const DEEPEST = 120;
const BIG = "\0big";

class Unfit extends Error {}

class ListNode {
  constructor(val = 0, next = null) {
    Object.assign(this, { val, next });
  }
}

class TreeNode {
  constructor(val = 0, left = null, right = null) {
    Object.assign(this, { val, left, right });
  }
}

/** @param {string} json */
function parse(json) {
  if (!/\d{16}/.test(json)) return JSON.parse(json);
  const isUnsafe = (/** @type {string} */ token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[-+.\deE]+/g;
  const marked = json.replace(tokens, (token) => (isUnsafe(token) ? JSON.stringify({ [BIG]: token }) : token));
  return JSON.parse(marked, (_, value) => (value?.[BIG] ? BigInt(value[BIG]) : value));
}

/** @param {string | null | undefined} declared */
const bare = (declared) =>
  (declared ?? "").replace(/\s|^:|readonly|\|\s*(null|undefined)|null\s*\||\?/g, "").replace(/^\((.*)\)$/, "$1");

/**
 * Builds the values that JSON cannot express, where the declared type calls for one.
 * @param {any} value
 * @param {string | null | undefined} declared
 * @param {Record<string, any>} names The code's own, which may hold its node classes.
 * @returns {any}
 */
function decode(value, declared, names) {
  const type = bare(declared);
  if (!type || value === null) return value;
  if (/^bigint$/i.test(type) && Number.isInteger(value)) return BigInt(value);
  if (type === "number" && (typeof value === "bigint" || /^(NaN|-?Infinity)$/.test(value))) return Number(value);
  const map = /^Map<(\w+),(.*)>$/.exec(type);
  if (map && value.constructor === Object) {
    const key = map[1] === "number" ? Number : String;
    return new Map(Object.entries(value).map(([name, item]) => [key(name), decode(item, map[2], names)]));
  }
  if (!Array.isArray(value)) return value;
  if (type === "ListNode") {
    const Node = names.ListNode ?? ListNode;
    return value.reduceRight((next, item) => Object.assign(new Node(item), { next }), null);
  }
  if (type === "TreeNode") {
    const Node = names.TreeNode ?? TreeNode;
    const nodes = value.map((item) => (item === null ? null : new Node(item)));
    nodes.filter(Boolean).forEach((node, index) => {
      Object.assign(node, { left: nodes[2 * index + 1] ?? null, right: nodes[2 * index + 2] ?? null });
    });
    return nodes[0] ?? null;
  }
  const inner = /^(.*)\[\]$|^\w+<(.*)>$/.exec(type);
  const items = inner ? value.map((item) => decode(item, inner[1] ?? inner[2], names)) : value;
  return /^Set\b(?!.*\[\]$)/.test(type) ? new Set(items) : items;
}

/** @param {any} value @param {string | null} declared */
const encodeResult = (value, declared) =>
  (value ?? null) === null && /^(ListNode|TreeNode)$/.test(bare(declared)) ? "[]" : encode(value, 0);

/** @param {any} value @param {number} depth @returns {string} */
function encode(value, depth) {
  if (value === null || value === undefined) return "null";
  if (typeof value === "string") return quote(value);
  if (typeof value === "boolean" || typeof value === "bigint") return String(value);
  if (typeof value === "number") {
    // Past 2^53 `String` rounds to the shortest digits, and integers are compared exactly.
    const isInteger = Number.isInteger(value) && Math.abs(value) < 1e21;
    return isInteger ? String(BigInt(value)) : Number.isFinite(value) ? String(value) : `"${value}"`;
  }
  if (typeof value !== "object") throw new Unfit(`The result holds a ${typeof value}, which has no form in JSON.`);
  if (depth > DEEPEST) throw new Unfit(`The result nests more than ${DEEPEST} deep, or holds itself.`);
  const list = (/** @type {Iterable<any>} */ items) => `[${Array.from(items, (item) => encode(item, depth + 1))}]`;
  if (value instanceof Set) return `{"\\u0000set":${list(value)}}`;
  if (!(value instanceof Map)) {
    if (Symbol.iterator in value) return list(value);
    if (typeof value.toJSON === "function") return encode(value.toJSON(), depth + 1);
    if (value.constructor?.name === "TreeNode") return list(levelOrder(value, ["left", "right"]));
    if (value.constructor?.name === "ListNode") return list(levelOrder(value, ["next"]));
  }
  const fields = [...(value instanceof Map ? value : Object.entries(value))].filter(([, item]) => item !== undefined);
  return `{${fields.map(([key, item]) => `${quote(String(key))}:${encode(item, depth + 1)}`)}}`;
}

/** @param {any} root @param {string[]} links */
function levelOrder(root, links) {
  const nodes = [root];
  for (const node of nodes) {
    if (nodes.length > 4e6) throw new Unfit("The result's nodes form a cycle.");
    if (node) nodes.push(...links.map((link) => node[link]));
  }
  while (!nodes.at(-1)) nodes.pop();
  return nodes.map((node) => (node ? node.val : null));
}

module.exports = { ListNode, TreeNode, Unfit, decode, encodeResult, parse };
