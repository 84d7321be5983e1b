// Value iteration that speaks refdp's protocol. With --ignore-done it has that fault.
const ignoreDone = process.argv.includes("--ignore-done");
const q = (outcomes, v, gamma) =>
  outcomes.reduce((sum, [p, next, r, done]) => sum + p * (r + (done && !ignoreDone ? 0 : gamma * v[next])), 0);

function answer({ task, P, gamma, policy, values }) {
  const qs = (v) => P.map((actions) => actions.map((outcomes) => q(outcomes, v, gamma)));
  const greedy = (v) => qs(v).map((row) => row.indexOf(Math.max(...row)));
  if (task === "improve") return { policy: greedy(values) };
  const value = (row, s) => (policy ? row.reduce((sum, x, a) => sum + policy[s][a] * x, 0) : Math.max(...row));
  let v = P.map(() => 0);
  for (let change = 1; change > 1e-10; ) {
    const next = qs(v).map(value);
    change = Math.max(...next.map((x, s) => Math.abs(x - v[s])));
    v = next;
  }
  return { values: v, policy: greedy(v) };
}

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  console.log("a stray print");
  console.log(JSON.stringify(answer(JSON.parse(line))));
});
