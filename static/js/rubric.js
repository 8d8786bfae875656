// The arithmetic of a scheme, as in benchmarks/rubric.py. Every amount is a whole number of millionths.

// Returns the score of the scheme's `items`, and whether a cap lowered it. An unmarked step earns 0. An unmarked
// deduction or cap applies in full if `assumeWorst` is set, and otherwise does not apply.
export function computeSchemeScore(items, fullMark, assumeWorst) {
  const bestByGroup = new Map();
  let sum = 0;
  let limit = fullMark;
  for (const item of items) {
    const mark = item.isPenalty && !item.marked && assumeWorst ? item.points : item.earned;
    if (item.kind === "deduction") sum -= mark;
    else if (item.kind === "cap") limit = mark ? Math.min(limit, item.limit) : limit;
    else if (item.bestOf) bestByGroup.set(item.bestOf, Math.max(mark, bestByGroup.get(item.bestOf) ?? 0));
    else sum += mark;
  }
  for (const mark of bestByGroup.values()) sum += mark;
  return { score: Math.max(0, Math.min(sum, limit)), isCapped: limit < Math.min(sum, fullMark) };
}
