// Loads the code and the tests, each as CommonJS or an ES module, so that either can import the other's kind.
"use strict";

const { existsSync, readFileSync } = require("node:fs");
const Module = require("node:module");
const { resolve } = require("node:path");
const { pathToFileURL } = require("node:url");
const vm = require("node:vm");
const { mockOf } = require("./mocks.js");

/**
 * @typedef {object} Loaded
 * @property {any} exports
 * @property {Record<string, any>} names Its top-level names, live.
 */

const WORK = process.cwd();
const CODE = resolve("code.js");
const NAMES_THE_CODE = /^(?:(?:\.\.?\/)*|\/box\/|file:\/\/\/box\/)(code|solution)(?:\.[cm]?[jt]s)?$/;
const WRAPPER = ["exports", "require", "module", "__filename", "__dirname"];
const NOT_NAMES = new Set([...WRAPPER, "this", "arguments", "true", "false", "null", "debugger"]);
// A direct eval in a file sees its scope, which shows its names with no parser and moves no line.
const HOOK = ";__tollbox((...__names) => eval(__names[0]));";
const USE_STRICT = /^(?:\s|\/\/.*\n|\/\*[^]*?\*\/)*(["'])use strict\1|^/;

/** @param {string} request */
function isTheCode(request) {
  const name = NAMES_THE_CODE.exec(request)?.[1];
  return name === "code" || (name === "solution" && !existsSync(`${WORK}/solution.js`));
}

/** @type {Loaded | undefined} */
let code;

/** One file of the submission, compiled as whichever kind of module it is. */
class Source {
  /** @param {string} file @param {string} [ending] A last statement. */
  constructor(file, ending = "") {
    this.file = file;
    this.text = readFileSync(file, "utf8").replace(/^#!/, "//") + ending;
    this.module = Object.assign(new Module(file), { filename: file, paths: [`${WORK}/node_modules`] });
    this.require = Module.createRequire(file);
    /** @type {Loaded} */
    this.loaded = { exports: this.module.exports, names: {} };
    /** Called before the file's first statement. @type {((names: object) => void) | undefined} */
    this.onStart = undefined;
    const options = { filename: file, importModuleDynamically: link };
    try {
      this.script = vm.compileFunction(this.withHook(HOOK), [...WRAPPER, "__tollbox"], options);
    } catch (error) {
      // Parameters of the wrapper may be declared again in a module.
      if (!/\b(import|export|await)\b|already been declared/.test(this.text + String(error))) throw error;
      this.scriptError = error;
    }
  }

  /**
   * The tests get it first, since the code may use their names while they run. That moves the first line's columns.
   * @param {string} hook
   */
  withHook(hook) {
    return this.file === CODE ? `${this.text}\n${hook}` : this.text.replace(USE_STRICT, `$&${hook}`);
  }

  /** @param {(source: string, value?: unknown) => any} look */
  expose(look) {
    for (const name of new Set(this.text.match(/[\p{ID_Start}_$][\p{ID_Continue}$]*/gu))) {
      if (NOT_NAMES.has(name) || !isDeclared(name, look)) continue;
      let get = () => look(name);
      const set = (/** @type {unknown} */ value) => {
        try {
          look(`${name} = __names[1]`, value);
        } catch {
          // A constant stays as it is in its own file.
          get = () => value;
        }
      };
      Object.defineProperty(this.loaded.names, name, { get: () => get(), set, enumerable: true });
    }
    this.onStart?.(this.loaded.names);
  }

  runScript() {
    const { module, file } = this;
    this.script?.call(module.exports, module.exports, this.require, module, file, WORK, this.expose.bind(this));
    this.loaded.exports = module.exports;
    return this.loaded;
  }

  async run() {
    if (this.script) return this.runScript();
    const url = pathToFileURL(this.file).href;
    const mine = { expose: this.expose.bind(this), url, filename: this.file, dirname: WORK };
    // Code often mixes `import` with `require` and `module.exports`.
    Object.assign(globalThis, { require: this.require, module: this.module, __dirname: WORK, __filename: this.file });
    let module;
    try {
      module = new vm.SourceTextModule(this.withHook(HOOK.replace("__tollbox", "import.meta.expose")), {
        identifier: this.file,
        importModuleDynamically: link,
        initializeImportMeta: (meta) => Object.assign(meta, mine),
      });
    } catch (error) {
      // The first error has the line, and is the real one unless it was about module syntax.
      throw /import|export|await/.test(String(this.scriptError)) ? error : this.scriptError;
    }
    await module.link(link);
    await module.evaluate();
    this.loaded.exports = Object.keys(module.namespace).length ? module.namespace : this.module.exports;
    return this.loaded;
  }
}

/** @param {string} name @param {(source: string) => any} look */
function isDeclared(name, look) {
  try {
    const value = look(name);
    return !(name in globalThis && Object.is(value, Reflect.get(globalThis, name)));
  } catch (error) {
    // Otherwise it is a keyword, or not a name at the top level.
    return /before initialization/.test(String(error));
  }
}

/** Code that exports nothing exports its top-level names. @param {Loaded} loaded */
const exportsOf = ({ exports, names }) =>
  exports?.constructor === Object && !Reflect.ownKeys(exports).length ? names : exports;

/** Loads the code now. Until then it loads when it is first imported. */
async function loadCode() {
  return (code ??= await new Source(CODE).run());
}

/** An ES module cannot be loaded within `require`, so it must be loaded before. */
const codeIsModule = () => !new Source(CODE).script;

/** @param {string} specifier */
async function link(specifier) {
  let members;
  const mock = mockOf(specifier, CODE);
  if (mock) {
    members = { default: mock(), ...mock() };
  } else if (isTheCode(specifier)) {
    const loaded = await loadCode();
    const exports = exportsOf(loaded);
    members = { default: exports, ...loaded.names, ...(typeof exports === "string" ? {} : exports) };
  } else if (specifier in replacements) {
    members = { default: replacements[specifier](), ...replacements[specifier]() };
  } else {
    const path = Module.isBuiltin(specifier) ? specifier : Module.createRequire(CODE).resolve(specifier);
    members = await import(path);
  }
  const module = new vm.SyntheticModule(Object.keys(members), () => {
    for (const [name, value] of Object.entries(members)) module.setExport(name, value);
  });
  await module.link(link);
  await module.evaluate();
  return module;
}

/** Modules that the harness answers for. @type {Record<string, () => any>} */
const replacements = Object.create(null);

const internals = /** @type {any} */ (Module);
const load = internals._load;
internals._load = (/** @type {string} */ request, /** @type {any} */ parent, /** @type {any[]} */ ...rest) => {
  if (parent?.filename?.startsWith(`${WORK}/`)) {
    const mock = mockOf(request, parent.filename);
    if (mock) return mock();
    if (request in replacements) return replacements[request]();
    if (isTheCode(request)) return exportsOf((code ??= new Source(CODE).runScript()));
  }
  return load(request, parent, ...rest);
};

// The harness uses `vm` for ES modules, so Node's warning about that must not reach the caller.
const { emitWarning } = process;
process.emitWarning = (/** @type {any} */ warning, /** @type {any[]} */ ...rest) =>
  rest[0] === "ExperimentalWarning" ? undefined : emitWarning(warning, ...rest);

module.exports = { Source, codeIsModule, loadCode, replacements };
