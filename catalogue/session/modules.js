// Gives JavaScript cells `require` and `import`, and rewrites them as the scripts that the inspector runs.
"use strict";

const Module = require("node:module");
const path = require("node:path");
const process = require("node:process");
const { pathToFileURL } = require("node:url");
const vm = require("node:vm");

/** @typedef {[start: number, end: number, text: string]} Edit */

// As long as `import`, so that columns stay as they were.
const IMPORT = "$mport";
const CELL_FILE = "[cell].js";

/** @type {any} */
let parser;
let directory = "";

/** Makes the loaders resolve from the current working directory. */
function exposeLoaders() {
  try {
    if (directory === process.cwd()) return;
    directory = process.cwd();
  } catch {
    return; // A cell has removed it.
  }
  const file = path.join(directory, CELL_FILE);
  const module = new Module(file);
  const globals = {
    require: Module.createRequire(file),
    module,
    exports: module.exports,
    __filename: file,
    __dirname: directory,
    [IMPORT]: importModule,
  };
  for (const [name, value] of Object.entries(globals)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

/**
 * @param {string} specifier
 * @param {object} [options]
 */
async function importModule(specifier, options) {
  try {
    return await importFrom(directory, specifier, options);
  } catch (error) {
    if (!isNotFound(error)) throw error;
    // `import` ignores NODE_PATH, but from inside a `node_modules` it finds that folder's packages.
    const folders = /^[./]/.test(specifier) ? [] : (process.env.NODE_PATH ?? "").split(":");
    for (const folder of folders.filter((it) => path.basename(it) === "node_modules")) {
      try {
        return await importFrom(path.resolve(folder), specifier, options);
      } catch (other) {
        if (!isNotFound(other)) throw other;
      }
    }
    let file;
    try {
      file = Module.createRequire(path.join(directory, CELL_FILE)).resolve(specifier);
    } catch {
      throw error;
    }
    return importFrom(directory, pathToFileURL(file).href, options);
  }
}

/** @param {any} error */
function isNotFound(error) {
  return error?.code === "ERR_MODULE_NOT_FOUND";
}

/**
 * @param {string} folder
 * @param {string} specifier
 * @param {object} [options]
 */
function importFrom(folder, specifier, options) {
  const file = path.join(folder, CELL_FILE);
  /** @type {any} */
  const module = new Module(file);
  module._compile("module.exports = (specifier, options) => import(specifier, options);", file);
  return module.exports(specifier, options);
}

/**
 * Rewrites a cell as a script, with each line where it was.
 * @param {string} code
 */
function toScript(code) {
  if (isObjectLiteral(code)) code = `(${code})`;
  if (!/\b(const|import|export)\b/.test(code)) return code;
  const program = parse(code);
  if (!program) return code;
  const edits = [...findModuleSyntax(program, code), ...findConstants(program)].sort((a, b) => a[0] - b[0]);
  let script = "";
  let position = 0;
  for (const [start, end, text] of edits) {
    script += code.slice(position, start) + text + code.slice(start, end).replace(/[^\n]/g, "");
    position = end;
  }
  return script + code.slice(position);
}

/**
 * A console takes `{ a: 1 }` for an object, although a script takes it for a block.
 * @param {string} code
 */
function isObjectLiteral(code) {
  if (!code.trimStart().startsWith("{") || !code.trimEnd().endsWith("}")) return false;
  try {
    new vm.Script(`async () => (${code})`);
    return true;
  } catch {
    return false;
  }
}

/**
 * Returns nothing for invalid code, which V8 then reports.
 * @param {string} code
 */
function parse(code) {
  if (!parser) {
    // Node carries Acorn for its own REPL, and offers only its source.
    const source = Reflect.get(process, "binding")("natives")["internal/deps/acorn/acorn/dist/acorn"];
    vm.compileFunction(source, ["exports", "module"])((parser = {}), {});
  }
  try {
    return parser.parse(code, {
      ecmaVersion: "latest",
      allowAwaitOutsideFunction: true,
      allowImportExportEverywhere: true,
      allowHashBang: true,
    });
  } catch (error) {
    // V8 would blame the first `import` for a mistake that lies elsewhere.
    if (/^\s*(import\s*[\w{*"']|export\s)/m.test(code)) throw new SyntaxError(/** @type {Error} */ (error).message);
  }
}

/**
 * V8 lets a later cell declare a name again only with the same keyword, so each top-level `const` becomes a `let`.
 * @param {any} program
 * @returns {Edit[]}
 */
function findConstants(program) {
  return program.body
    .map((/** @type {any} */ statement) => statement.declaration ?? statement)
    .filter((/** @type {any} */ statement) => statement.kind === "const")
    .map((/** @type {any} */ { start }) => [start, start + "const".length, "let  "]);
}

/**
 * @param {any} node
 * @param {string} code
 * @returns {Edit[]}
 */
function findModuleSyntax(node, code) {
  if (!node || typeof node !== "object") return [];
  const inner = () => Object.values(node).flatMap((child) => findModuleSyntax(child, code));
  switch (node.type) {
    case "ImportDeclaration":
      return [[node.start, node.end, rewriteImport(node, code)]];
    case "ImportExpression":
      return [[node.start, node.start + IMPORT.length, IMPORT], ...inner()];
    case "MetaProperty": {
      const meta = { url: pathToFileURL(path.join(directory, CELL_FILE)).href, dirname: directory };
      return node.meta.name === "import" ? [[node.start, node.end, `Object(${JSON.stringify(meta)})`]] : [];
    }
    case "ExportNamedDeclaration":
      return node.declaration ? [[node.start, node.declaration.start, ";"], ...inner()] : [[node.start, node.end, ";"]];
    default:
      return inner();
  }
}

/**
 * @param {any} node
 * @param {string} code
 */
function rewriteImport(node, code) {
  const text = (/** @type {any} */ part) => code.slice(part.start, part.end);
  const options = node.attributes?.length ? `, { with: { ${node.attributes.map(text).join(", ")} } }` : "";
  const module = `await ${IMPORT}(${text(node.source)}${options})`;
  const declarations = [];
  const names = [];
  for (const { type, local, imported } of node.specifiers) {
    if (type === "ImportNamespaceSpecifier") declarations.push(`${local.name} = ${module}`);
    else names.push(`${imported ? text(imported) : "default"}: ${local.name}`);
  }
  if (names.length || !declarations.length) declarations.push(`{ ${names.join(", ")} } = ${module}`);
  return `let ${declarations.join(", ")};`;
}

module.exports = { exposeLoaders, toScript };
