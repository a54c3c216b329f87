// A draft in a link's fragment, which a browser never sends to the server.

/** @typedef {import("./drafts.js").Content & {language: string, version: string, mode: string}} Shared */

export const PREFIX = "#draft=";
/** A short link can inflate a thousandfold. */
const MAX_BYTES = 4 << 20;

/** @param {Shared} shared */
export async function linkTo(shared) {
  const packed = new Blob([JSON.stringify(shared)]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(packed).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return new URL(PREFIX + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""), location.href).href;
}

/**
 * @param {string} fragment
 * @returns {Promise<Shared>}
 */
export async function readLink(fragment) {
  let size = 0;
  try {
    const binary = atob(fragment.slice(PREFIX.length).replaceAll("-", "+").replaceAll("_", "/"));
    const packed = new Blob([Uint8Array.from(binary, (byte) => byte.charCodeAt(0))]).stream();
    const reader = packed.pipeThrough(new DecompressionStream("deflate")).getReader();
    const chunks = [];
    for (let piece; size <= MAX_BYTES && !(piece = await reader.read()).done; size += piece.value.length) {
      chunks.push(piece.value);
    }
    const shared = JSON.parse(await new Blob(chunks).text());
    const { language, version, mode, code, input, files } = shared;
    const texts = [language, version, mode, code, input];
    for (const { name, text } of files) texts.push(name, text);
    if (files.length <= 1000 && texts.every((text) => typeof text === "string")) return shared;
  } catch {
    // Each browser has its own words for a broken stream, and none helps.
  }
  throw new Error(size > MAX_BYTES ? "Its draft is larger than 4 MiB." : "It is incomplete or damaged.");
}
