// Turns a TypeScript cell into JavaScript, without checking its types.
"use strict";

const Module = require("node:module");
const path = require("node:path");
const process = require("node:process");

/**
 * @param {string} code
 * @returns {string}
 */
function stripTypes(code) {
  const strip = Reflect.get(Module, "stripTypeScriptTypes");
  if (!strip) return transpile(code);
  // Node warns that the function is experimental.
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return strip(code);
  } catch {
    // Enums and parameter properties need this mode, which moves lines.
    return strip(code, { mode: "transform" });
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** @param {string} code */
function transpile(code) {
  let typescript;
  try {
    typescript = Module.createRequire(path.resolve("cell.js"))("typescript");
  } catch {
    throw new Error(`TypeScript needs Node 22.13 or later, or the typescript package; this is ${process.version}`);
  }
  const { outputText, diagnostics } = typescript.transpileModule(code, {
    // An import that this cell does not use may be meant for the next.
    compilerOptions: { target: "es2022", module: "esnext", verbatimModuleSyntax: true, alwaysStrict: false },
    reportDiagnostics: true,
  });
  const problem = diagnostics.find((/** @type {{ file?: object }} */ it) => it.file);
  if (problem) throw new SyntaxError(typescript.flattenDiagnosticMessageText(problem.messageText, "\n"));
  return outputText;
}

module.exports = { stripTypes };
