// Marks where two texts differ, word by word.

/** Past this many pairs of words, all between the first difference and the last is marked. */
const MOST_PAIRS = 2_000_000;

/**
 * @param {string} expected
 * @param {string} actual
 * @returns {[string, string][][]} each text in pieces, of the class `differs` or none
 */
export function differences(expected, actual) {
  const [a, b] = [expected, actual].map((text) => text.match(/[\p{L}\p{N}_.]+|[^]/gu) ?? []);
  const [sameA, sameB] = [a, b].map((words) => words.map(() => false));
  let [head, endA, endB] = [0, a.length, b.length];
  for (; head < endA && head < endB && a[head] === b[head]; head++) sameA[head] = sameB[head] = true;
  while (endA > head && endB > head && a[endA - 1] === b[endB - 1]) sameA[--endA] = sameB[--endB] = true;

  const [rows, columns] = [endA - head, endB - head];
  if ((rows + 1) * (columns + 1) <= MOST_PAIRS) {
    // The length of the longest common subsequence of each pair of tails.
    const longest = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
    const agree = (/** @type {number} */ i, /** @type {number} */ j) => a[head + i] === b[head + j];
    for (let i = rows - 1; i >= 0; i--) {
      for (let j = columns - 1; j >= 0; j--) {
        longest[i][j] = agree(i, j) ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
      }
    }
    for (let [i, j] = [0, 0]; i < rows && j < columns;) {
      if (agree(i, j)) sameA[head + i++] = sameB[head + j++] = true;
      else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
      else j++;
    }
  }
  return [pieces(a, sameA), pieces(b, sameB)];
}

/**
 * @param {string[]} words
 * @param {boolean[]} same
 */
function pieces(words, same) {
  /** @type {[string, string][]} */
  const runs = [];
  words.forEach((word, index) => {
    if (same[index] !== same[index - 1]) runs.push([same[index] ? "" : "differs", ""]);
    runs[runs.length - 1][1] += word;
  });
  return runs;
}
