"use strict";
const MILLISECONDS_PER_UNIT = { date: 86400000, time: 60000 };
const model = JSON.parse(document.getElementById("model").textContent);
const form = document.getElementById("case");
const formulas = new Map(model.formulas);

const toAsciiLowercase = (text) => text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

// The model's record of the column `name`, with its form control.
function getInput(name) {
  const index = model.inputs.findIndex((input) => input.feature.name === name);
  return { ...model.inputs[index], control: form.elements[`input-${index}`] };
}

// The value of a number, a feature's name or [operator, left, right]. NaN is a missing value.
function evaluateTerm(term) {
  if (typeof term === "number") return term;
  if (formulas.has(term)) return evaluateTerm(formulas.get(term));
  if (Array.isArray(term)) {
    const [left, right] = term.slice(1).map(evaluateTerm);
    const value = { "+": left + right, "-": left - right, "*": left * right, "/": left / right }[term[0]];
    return Number.isFinite(value) ? value : NaN;
  }
  const { feature, sentinels, control } = getInput(term);
  const value = control.valueAsNumber / (MILLISECONDS_PER_UNIT[feature.unit] ?? 1);
  return sentinels.includes(value) ? NaN : value;
}

// True or false, or null when the value is not known. A missing test is false for a known value.
function evaluateTest(test) {
  if (test.kind === "points") {
    return test.items.filter(isConditionMet).reduce((total, item) => total + item.points, 0) >= test.at_least;
  }
  if (test.kind === "question") {
    const answer = form.elements[`question-${model.questions.indexOf(test.question)}`].value;
    return answer === "" ? null : answer === "1";
  }
  if (formulas.has(test.feature) || getInput(test.feature).feature.type === "number") {
    const value = evaluateTerm(test.feature);
    return Number.isNaN(value) ? null : test.kind === "threshold" && value > test.threshold;
  }
  const { feature, control } = getInput(test.feature);
  const text = toAsciiLowercase(control.value.trim());
  if (text === "") return null;
  if (test.kind === "category") {
    const category = feature.categories[Number(text)];
    return test.yes.includes(category) || (test.no.includes(category) ? false : null);
  }
  if (feature.type === "category") return false;
  if (model.missingMarkers.concat((feature.missing ?? []).map(toAsciiLowercase)).includes(text)) return null;
  return test.kind === "mentions" && test.phrases.some((phrase) => text.includes(toAsciiLowercase(phrase)));
}

const takesYesBranch = (test) => evaluateTest(test) ?? test.missing === "yes";
const isConditionMet = ({ test, side }) => takesYesBranch(test) === (side === "yes");

// Also highlights the path in the diagram.
function predictWithTree() {
  document.querySelectorAll(".reached").forEach((node) => node.classList.remove("reached"));
  for (let id = 1; ; id = 2 * id + Number(takesYesBranch(model.nodes[id].test))) {
    document.getElementById(`node-${id}`).classList.add("reached");
    if (!model.nodes[id].test) return { ...model.nodes[id], explanation: `Leaf ${id}` };
  }
}

function predictWithRules({ scale, base, costs, rules }) {
  const matchedRules = rules.filter((rule) => rule.conditions.every(isConditionMet));
  const sums = base.map((start, index) => matchedRules.reduce((sum, rule) => sum + rule.effect[index], start));
  const scores = sums.map((sum) => Math.min(Math.max(sum, 0), scale));
  const weightedScores = scores.map((score, index) => score * costs[index]);
  const total = scores.reduce((sum, score) => sum + score);
  const ruleNames = matchedRules.map((rule) => `r${rules.indexOf(rule) + 1}`);
  return {
    probs: scores.map((score) => score / total),
    decision: weightedScores.indexOf(Math.max(...weightedScores)),
    explanation: `Rules met: ${ruleNames.join(" ") || "none"}`,
  };
}

// Mirrors `format_percent`: only exact values are printed as 0% or 100%.
function formatPercent(fraction) {
  const points = 100 * fraction;
  const distanceToBound = Math.min(points, 100 - points);
  if (distanceToBound < 1e-9 || distanceToBound >= 0.95) return `${points.toFixed(0)}%`;
  if (distanceToBound < 0.1) return points < 50 ? "<0.1%" : ">99.9%";
  return `${points.toFixed(1)}%`;
}

function renderResult() {
  const { probs, decision, explanation, unchecked } = model.ruleSet ? predictWithRules(model.ruleSet) : predictWithTree();
  const chances = probs.map((probability, index) =>
    `${model.classes[index]} ${unchecked ? "about " : ""}${formatPercent(probability)}`);
  document.getElementById("result").textContent =
    `Decide ${model.classes[decision]}. ${chances.join(", ")}${unchecked ? ", unchecked" : ""}. ${explanation}.`;
}

form.addEventListener("input", renderResult);
form.addEventListener("submit", (event) => event.preventDefault());
renderResult();
