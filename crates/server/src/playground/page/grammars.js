// What the editor knows of each language. One that is not here is plain text.

/**
 * @typedef {object} Grammar
 * @property {string} [comment] starts a comment that ends with its line
 * @property {[string, string][]} [blocks] open and close a comment
 * @property {string} [quotes] each encloses a string of one line; both kinds by default
 * @property {string[]} [longQuotes] each encloses a string of any number of lines
 * @property {boolean} [characters] a single quote encloses one character, and has other uses too
 * @property {string} [keywords] with spaces between; in lower case if `anyCase`
 * @property {boolean} [anyCase]
 * @property {boolean} [callsFirst] a call is written `(f x)`
 * @property {RegExp} [word] a name
 * @property {RegExp} [variable]
 * @property {RegExp} [meta] directives and annotations
 * @property {string} [indent] four spaces by default
 * @property {RegExp} [opens] a line after which the next is indented, besides one that ends with a bracket
 */

/** @type {(base: Grammar, keywords: string, more?: Grammar) => Grammar} */
const extend = (base, keywords, more) => ({ ...base, keywords: `${base.keywords ?? ""} ${keywords}`, ...more });

const DOLLAR = /\$(?:\{[^}\n]{0,80}\}|\w+|[@#?*!])/;
const FLOW = "if else for while do break continue return";
const ALGOL = "begin end if then else elsif while do for to loop case of function procedure return and or not type is";

/** @type {Grammar} */
const curly = {
  comment: "//",
  blocks: [["/*", "*/"]],
  quotes: '"',
  characters: true,
  meta: /@\w+/,
  keywords: `${FLOW} switch case default const static enum`,
};
const objects = extend(
  curly,
  "class new this super public private protected import try catch finally throw interface extends implements",
);
const PRIMITIVES = "void int long short char float double";
const c = extend(curly, `${PRIMITIVES} bool signed unsigned struct union typedef sizeof extern goto inline size_t`, {
  meta: /^[ \t]*#[ \t]*\w+(?: *<[\w./+]*>)?|@\w+/,
});
const java = extend(objects, `${PRIMITIVES} boolean byte package final abstract throws instanceof var record assert`);
const javascript = extend(
  objects,
  "let var function async await export from as of in typeof instanceof delete yield void",
  { quotes: "\"'", longQuotes: ["`"], characters: false, indent: "  " },
);
const scripted = extend(objects, "var val let def fun func function in is as local foreach package int void string", {
  longQuotes: ['"""'],
  quotes: "\"'",
});

/** @type {Grammar} */
const hash = { comment: "#", keywords: FLOW };
const python = extend(
  hash,
  `def class elif in is not and or import from as with try except finally raise lambda pass yield assert del global
  nonlocal async await`,
  { longQuotes: ['"""', "'''"], meta: /^[ \t]*@[\w.]+/, opens: /:$/ },
);
const ruby = extend(
  hash,
  "def end class module elsif unless until case when then begin rescue ensure raise yield self require in and or not",
  { variable: /[@$]+\w+|(?<![:\w]):\w+/, indent: "  ", opens: /^\s*(?:def|class|module|if|else|elsif|while)\b|\bdo\b/ },
);
const shell = extend(hash, "then fi elif done case esac in function local export read echo printf set exit end", {
  variable: DOLLAR,
  indent: "  ",
  opens: /\b(?:then|do|else)$/,
});
const perl = extend(hash, "my our use sub elsif unless foreach until print say package last next", {
  variable: /[$@%]\w+/,
});
const numeric = extend(hash, "function end elseif in let local const struct using import begin define auto then");

/** @type {Grammar} */
const lisp = {
  comment: ";",
  quotes: '"',
  callsFirst: true,
  word: /[A-Za-z_*][\w*?!<>=/-]*/,
  variable: /:[\w-]+/,
  keywords: "def defn defun define defvar defmacro let let* lambda fn if cond when unless do loop setq setv ns local",
  indent: "  ",
};
/** @type {Grammar} */
const ml = {
  blocks: [["(*", "*)"]],
  quotes: '"',
  characters: true,
  keywords: "let rec in fun function match with if then else type of open module val and begin end case implement",
  indent: "  ",
  opens: /(?:=|->)$/,
};
/** @type {Grammar} */
const pascal = {
  comment: "//",
  blocks: [["(*", "*)"]],
  anyCase: true,
  keywords: `${ALGOL} program module var const uses from import repeat until record array integer`,
  indent: "  ",
  opens: /\bbegin$/i,
};
const ada = extend(pascal, "with use package declare entity architecture process variable signal library", {
  comment: "--",
  blocks: [],
  quotes: '"',
  characters: true,
});
/** @type {Grammar} */
const basic = {
  comment: "'",
  quotes: '"',
  anyCase: true,
  keywords: `${ALGOL} dim as sub module next print input let integer long imports`,
};
/** @type {Grammar} */
const sql = {
  comment: "--",
  blocks: [["/*", "*/"]],
  anyCase: true,
  keywords: `select from where group by order having limit join left on as and or not in is case when then else end
    create table insert into values update set delete with recursive union all distinct cast integer text`,
  indent: "  ",
};
/** @type {Grammar} */
const assembly = { comment: "#", meta: /^[ \t]*\.?\w+:|(?<!\w)\.\w+/, variable: /[$%]\w+/, indent: "\t" };
/** @type {Grammar} */
const percent = { comment: "%", keywords: "if case of end fun when receive is def" };

/** @type {[string, Grammar][]} */
const FAMILIES = [
  ["json", { quotes: '"', meta: /"\w{1,40}"(?=:)/, indent: "  " }],
  ["curl", { keywords: "curl", longQuotes: ["'"], quotes: '"', meta: /(?<= )-\w\b|\\'/ }],
  ["c objective-c pike s-lang nickle yorick", c],
  [
    "cpp",
    extend(
      c,
      "auto class namespace using template typename new delete this public private try catch throw virtual constexpr",
    ),
  ],
  ["java beanshell", java],
  ["csharp vala d", extend(java, "using namespace string bool foreach in out ref is async await readonly struct auto")],
  ["javascript civet", javascript],
  ["typescript", extend(javascript, "type readonly declare keyof satisfies number string boolean unknown any never")],
  ["groovy dart haxe squirrel neko jsonnet", scripted],
  ["kotlin scala swift", extend(scripted, "object when match trait override guard struct data", { quotes: '"' })],
  [
    "go",
    extend(curly, "package import func var type struct interface map chan go defer range select int string bool", {
      longQuotes: ["`"],
      indent: "\t",
    }),
  ],
  [
    "rust",
    extend(
      curly,
      `fn let mut pub use mod struct impl trait match loop in as where self type ref move async await dyn unsafe crate
      bool str usize i32 i64 u8 u32 u64 f64`,
      { meta: /#!?\[[^\]\n]{0,200}\]|\b[a-z_]{1,30}!(?!=)/ },
    ),
  ],
  ["zig hare", extend(curly, "fn let var pub try defer struct use export match void")],
  ["verilog", extend(curly, "module endmodule begin end initial always reg wire integer assign", { variable: DOLLAR })],
  [
    "php",
    extend(objects, "function fn echo foreach as use namespace match int string array", {
      quotes: "\"'",
      variable: DOLLAR,
      meta: /<\?php|\?>/,
    }),
  ],
  ["python coconut cython xonsh", python],
  ["nim", extend(python, "let var proc func const type echo", { indent: "  ", opens: /[:=]$/ })],
  ["ruby crystal", ruby],
  ["elixir", extend(ruby, "defmodule defp fn cond with import alias")],
  ["coffeescript livescript", extend(hash, "then unless when is in of class new", { indent: "  ", opens: /[-=]>$/ })],
  ["bash dash ksh zsh tcsh fish elvish nushell make cmake sed m4", shell],
  ["awk tcl jq", extend(shell, "BEGIN END print proc puts def as")],
  ["powershell", extend(shell, "elseif foreach param", { anyCase: true })],
  ["perl raku", perl],
  ["r julia gap bc dc icon nix", numeric],
  ["octave", extend(numeric, "endif endfor endwhile endfunction", { comment: "%" })],
  ["pari-gp forth", extend(numeric, "", { comment: "\\", quotes: '"' })],
  [
    "lua",
    extend(hash, "function end local then elseif in repeat until and or not", {
      comment: "--",
      blocks: [["--[[", "]]"]],
      indent: "  ",
      opens: /\b(?:then|do|else)$|\bfunction\b.*\)$/,
    }),
  ],
  ["clojure clojurescript common-lisp emacs-lisp fennel hy newlisp racket scheme", lisp],
  ["picolisp", { ...lisp, comment: "#" }],
  ["webassembly", extend(lisp, "module func param result import export memory", { comment: ";;", variable: DOLLAR })],
  ["ocaml", ml],
  ["fsharp ats", { ...ml, comment: "//" }],
  ["haskell", extend(ml, "where do data class instance import deriving", { comment: "--", blocks: [["{-", "-}"]] })],
  ["pascal modula-2", pascal],
  ["ada vhdl", ada],
  ["algol68", extend(pascal, "fi od proc int", { comment: "", blocks: [["#", "#"]] })],
  ["fortran", extend(pascal, "implicit real read print write call subroutine use", { comment: "!", blocks: [] })],
  [
    "cobol",
    extend(pascal, "identification data division section pic accept display compute move stop run perform", {
      comment: "*>",
    }),
  ],
  ["rexx", extend(pascal, "say pull parse", { comment: "", blocks: [["/*", "*/"]] })],
  ["basic visual-basic", basic],
  ["vimscript", { comment: '"', quotes: "'", keywords: `${FLOW} let call function endfunction endif endfor echo` }],
  ["sql duckdb", sql],
  ["gnu-as mips", assembly],
  ["assembly llvm-ir", extend(assembly, "section global define declare call ret", { comment: ";" })],
  ["erlang prolog postscript", percent],
  ["brainfuck", { quotes: "", meta: /[[\]]/, variable: /[.,]/ }],
];

export const GRAMMARS = new Map(
  FAMILIES.flatMap(([names, grammar]) => names.split(" ").map((name) => [name, grammar])),
);
