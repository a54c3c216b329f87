// The playground. The tests in `playground/` need a browser, and share one server with these.
import assert from "node:assert/strict";
import { test } from "node:test";
import { markOutputs, markValues } from "../../crates/server/src/playground/page/diff.js";
import { layOut, members } from "../../crates/server/src/playground/page/json.js";
import { samplesOf } from "../../crates/server/src/playground/page/samples.js";
import { server } from "./playground/browsers.js";
import "./playground/editing.js";
import "./playground/paying.js";
import "./playground/results.js";

const post = async (path, body) =>
  (await fetch(server.url + path, { method: "POST", body: JSON.stringify(body) })).json();

test("/ is a page with a strict policy for a browser, and JSON for any other client", async () => {
  const html = await fetch(server.url, { headers: { accept: "text/html,*/*;q=0.8" } });
  assert.match(html.headers.get("content-security-policy"), /^default-src 'none'(?!.*(unsafe|http|\*))/);
  const other = await fetch(server.url);
  assert.match((await other.json()).message, /^tollbox \d.*\/llms\.txt/);
  assert.deepEqual(
    [html, other].map(({ headers }) => /accept/i.test(headers.get("vary"))),
    [true, true],
  );
});

test("the samples of verify and test pass, in each installed language that calls or verifies", async () => {
  const languages = await (await fetch(`${server.url}/playground/languages.json`)).json();
  async function passes(language, mode, path, read) {
    const [{ code, input }] = samplesOf(language, mode);
    const limits = { compileTimeoutMs: 60_000 };
    const answer = await post(path, { language: language.name, code, tests: read(input), limits });
    assert.equal((answer.data ?? answer).verdict, "pass", `${language.name}: ${JSON.stringify(answer)}`);
  }
  for (const language of languages.filter(({ verify }) => verify)) {
    await Promise.all([
      passes(language, "test", "/api/test", JSON.parse),
      passes(language, "verify", "/verify", String),
    ]);
  }
});

test("the marks follow the server's own messages", async () => {
  for (const [fields, expected, actual, marks] of [
    [{}, [{ "a b": [1, 2], é: 1 }], [{ é: 1, "a b": [1, 3] }], ["2", "3"]],
    [{}, { a: { b: 1 } }, { a: {} }, ["1", undefined]],
    [{ compare: "unordered" }, [[1], [2, 3]], [[4], [1]], ["[2, 3]", undefined]],
    [{ ignoreCase: true }, ["A", "b"], ["a", "c"], ["b", "c"]],
    [{ mode: "stdin" }, "a  \r\nb c \n", "a\nb d", ["c", "d"]],
    [{ mode: "stdin" }, "a", "a\nb", ["", "b"]],
    [{ mode: "stdin", compare: "tokens" }, "1.0 2\n3", "1 2 4", ["3", "4"]],
    [{ mode: "stdin", compare: "unordered" }, "c\na", "a\nb", ["c", "b"]],
  ]) {
    const code = fields.mode ? "print(open(0).read(), end='')" : "def f(x): return x";
    const tests = [{ ...(fields.mode ? { stdin: actual } : { args: [actual] }), expected }];
    const [{ message }] = (await post("/api/test", { language: "python", code, tests, ...fields })).data.results;
    const sides = [expected, actual].map((side) => (fields.mode ? side : JSON.stringify(side)));
    const marked = (fields.mode ? markOutputs : markValues)(sides, message);
    assert.deepEqual(
      marked.map(([, mark]) => mark),
      marks,
      message,
    );
    assert.deepEqual(
      marked.map((parts) => parts.join("")),
      fields.mode ? sides : sides.map((side) => layOut(side)),
    );
  }
});

test("taking JSON apart and laying it out loses nothing", () => {
  let seed = 7;
  const below = (count) => (seed = (seed * 48271) % 2147483647) % count;
  const many = (make) => Array.from({ length: below(5) }, make);
  const text = () => many(() => [...'"\\[]{},: é\n\x01'][below(12)]).join("");
  const value = (depth) =>
    [
      text,
      () => below(99),
      () => many(() => value(depth - 1)),
      () => Object.fromEntries(many(() => [text(), value(depth - 1)])),
    ][below(depth ? 4 : 2)]();
  for (let turn = 0; turn < 500; turn++) {
    const list = many(() => value(3));
    const json = JSON.stringify(list, null, below(3));
    assert.deepEqual(
      members(json).map(([, member]) => JSON.parse(member)),
      list,
    );
    assert.deepEqual(JSON.parse(layOut(json)), list);
  }
});
