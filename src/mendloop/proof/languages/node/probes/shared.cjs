// What the probes share: the focus, the report, and hiding from the tests.
const fs = require("node:fs");
const path = require("node:path");

const { MENDLOOP_REPORTS: reports, MENDLOOP_TREE: tree } = process.env;
const { appendFileSync } = fs; // Tests may replace these while they run.
const { stringify } = JSON;
const read = (name) => JSON.parse(fs.readFileSync(path.join(reports, name), "utf8"));
const wellFormed = (text) => Buffer.from(String(text)).toString();

exports.reports = reports;
exports.tree = tree;
exports.relative = (file) => path.relative(tree, file).replaceAll(path.sep, "/");

// The test files to run, by their full paths, or null for all.
exports.focus = () => read("focus.json")?.map((file) => path.join(tree, file)) ?? null;

exports.leftOut = () => read("left-out.json");

// A function that says whether to run a test, given its file's full path and its name.
exports.selection = () => {
  const files = exports.focus();
  const leftOut = new Set(exports.leftOut());
  return (file, name) => !files || (files.includes(file) && !leftOut.has(name));
};

exports.openReport = () => {
  const report = path.join(reports, `node-${process.pid}.jsonl`);
  appendFileSync(report, "");
  const ended = (name, outcome, file, detail = "") => {
    const result = { name: wellFormed(name), outcome, file, detail: wellFormed(detail).slice(-20000) };
    appendFileSync(report, stringify(result) + "\n");
  };
  const began = (name, file) => ended(`${name}\0`, "failed", file, "The process ended in the middle of this test.");
  return { began, ended };
};

// Neither the tests nor the programs that they start get our variables and options.
exports.hide = () => {
  const ours = /\s*(--require="[^"]*probes.{1,2}preload\.cjs"|--test-reporter\S*)/g;
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS ?? "").replace(ours, "").trim();
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
  for (const name of Object.keys(process.env)) if (name.startsWith("MENDLOOP_")) delete process.env[name];
};
