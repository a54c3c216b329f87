// What the editors start with. Every language has its own example from the server; these add to it.

/**
 * @typedef {"run" | "verify" | "test"} Mode
 * @typedef {{title: string, code: string, input: string}} Sample `input` is standard input, tests or cases
 */

/** @type {Record<string, [string, string?]>} a function that squares, and test code for it */
const SQUARES = {
  bash: ["square() {\n  echo $(($1 * $1))\n}", '[ "$(square 12)" = 144 ]\n[ "$(square -3)" = 9 ]'],
  c: [
    "int square(int n) {\n    return n * n;\n}",
    "#include <assert.h>\n\nint main(void) {\n    assert(square(12) == 144);\n    assert(square(-3) == 9);\n}",
  ],
  cpp: [
    "int square(int n) {\n    return n * n;\n}",
    "#include <cassert>\n\nint main() {\n    assert(square(12) == 144);\n    assert(square(-3) == 9);\n}",
  ],
  csharp: [
    "public static class Solution\n{\n    public static int Square(int n) => n * n;\n}",
    "using System.Diagnostics;\n\nDebug.Assert(Solution.Square(12) == 144);\nDebug.Assert(Solution.Square(-3) == 9);",
  ],
  go: [
    "package main\n\nfunc Square(n int) int {\n\treturn n * n\n}",
    'package main\n\nimport "testing"\n\nfunc TestSquare(t *testing.T) {\n\tif got := Square(12); got != 144 {\n\t\tt.Errorf("got %d", got)\n\t}\n}',
  ],
  java: [
    "class Solution {\n    static int square(int n) {\n        return n * n;\n    }\n}",
    "class Tests {\n    void testSquare() {\n        assert Solution.square(12) == 144;\n    }\n}",
  ],
  javascript: [
    "export function square(n) {\n  return n * n;\n}",
    'import assert from "node:assert";\nimport { test } from "node:test";\nimport { square } from "./code.js";\n\ntest("squares", () => assert.equal(square(12), 144));',
  ],
  kotlin: ["fun square(n: Int): Int = n * n"],
  php: ["<?php\n\nfunction square(int $n): int\n{\n    return $n * $n;\n}", "<?php\n\nassert(square(12) === 144);"],
  python: [
    "def square(n: int) -> int:\n    return n * n",
    "from code import square\n\ndef test_positive():\n    assert square(12) == 144\n\ndef test_negative():\n    assert square(-3) == 9",
  ],
  ruby: ["def square(n)\n  n * n\nend", 'def test_square\n  raise "wrong" unless square(12) == 144\nend'],
  rust: [
    "fn square(n: i64) -> i64 {\n    n * n\n}",
    "#[test]\nfn squares() {\n    assert_eq!(square(12), 144);\n    assert_eq!(square(-3), 9);\n}",
  ],
  typescript: [
    "export function square(n: number): number {\n  return n * n;\n}",
    'import assert from "node:assert";\nimport { square } from "./code";\n\nassert.equal(square(12), 144);',
  ],
};

const CALLS = `[
  {"input": [12], "expected": 144},
  {"input": [-3], "expected": 9},
  {"input": [0], "expected": 0}
]`;

const FEEDS = String.raw`[
  {"stdin": "12\n", "expected": "144"},
  {"stdin": "7\n", "expected": "49"}
]`;

/** @type {(Sample & {language: string, mode: Mode, needs?: string})[]} */
const EXTRAS = [
  {
    language: "python",
    mode: "run",
    title: "Output as it comes",
    code: `import time

for left in range(int(input()), 0, -1):
    print(left, flush=True)
    time.sleep(0.5)
print("Lift-off")`,
    input: "5",
  },
  {
    language: "python",
    mode: "run",
    needs: "matplotlib",
    title: "A plot",
    code: `import matplotlib.pyplot as plt
import numpy as np

x = np.linspace(0, 12, 400)
plt.figure(figsize=(7, 4), layout="tight")
for damping in (0.1, 0.3, 0.8):
    plt.plot(x, np.exp(-damping * x) * np.cos(2 * x), label=damping)
plt.legend(title="Damping")
plt.show()
print("Three springs, coming to rest.")`,
    input: "",
  },
  {
    language: "python",
    mode: "test",
    title: "A bug to find",
    code: `def merge(spans: list[list[int]]) -> list[list[int]]:
    """Merges the spans that overlap."""
    merged = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = end  # Is this always the later end?
        else:
            merged.append([start, end])
    return merged`,
    input: `[
  {"input": [[1, 3], [2, 6]], "expected": [[1, 6]]},
  {"input": [[4, 5], [1, 2]], "expected": [[1, 2], [4, 5]]},
  {"input": [[1, 9], [2, 4], [12, 15]], "expected": [[1, 9], [12, 15]]},
  {"input": [[1, 2], [2, 3]], "expected": [[1, 3]]}
]`,
  },
];

/**
 * There is always one, and the first passes.
 * @param {import("./api.js").Language} language
 * @param {Mode} mode
 * @returns {Sample[]}
 */
export function samplesOf({ name, example, modes, packages, verifyExample }, mode) {
  const [square, squareTests] = SQUARES[name] ?? [];
  const [tested = "", tests = ""] = squareTests ? [square, squareTests] : (verifyExample ?? []);
  const called = square && modes.includes("function") ? [{ title: "Call a function", code: square, input: CALLS }] : [];
  const usual = {
    run: [{ title: "Square a number", code: example, input: "12" }],
    verify: [{ title: "Test a function", code: tested, input: tests }],
    test: [...called, { title: "Feed a program", code: example, input: FEEDS }],
  };
  const extras = EXTRAS.filter((it) => it.language === name && it.mode === mode);
  const all = [...usual[mode], ...extras.filter(({ needs }) => !needs || packages.includes(needs))];
  return all.map(({ title, code, input }) => ({ title, code: `${code.trimEnd()}\n`, input: input && `${input}\n` }));
}
