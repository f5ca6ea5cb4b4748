// Narrows tape to the focus, and reports each test and subtest.
const { fileURLToPath } = require("node:url");
const path = require("node:path");
const shared = require("./shared.cjs");

// The project's file that is being loaded: the outermost one on the stack before Node's loader.
function declaringFile() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 50 });
  const names = new Error().stack.map((frame) => frame.getFileName() ?? "");
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const loader = names.findIndex((name) => name.startsWith("node:internal/modules"));
  const own = loader < 0 ? names : names.slice(0, loader);
  const files = own.map((name) => (name.startsWith("file:") ? fileURLToPath(name) : name));
  return files.findLast((file) => file.startsWith(shared.tree + path.sep) && !file.includes("node_modules"));
}

function describe(result) {
  const values = ["expected", "actual"].map((key) => `${key}: ${require("node:util").inspect(result[key])}`);
  return [result.name, `operator: ${result.operator}`, ...values, result.error?.stack ?? ""].join("\n");
}

exports.attach = (Results) => {
  const { push } = Results.prototype;
  const isWanted = shared.selection();
  let report;
  let harness; // Another one is the tests' own.

  function follow(test, name, file) {
    const failures = [];
    test.on("prerun", () => report.began(name, file));
    test.on("test", (inner) => follow(inner, `${name} > ${inner.name}`, file));
    test.on("result", (result) => {
      if (typeof result === "string" || result.ok || result.todo) return;
      failures.push(describe(result));
      if (test.ended) report.ended(name, "failed", file, failures.at(-1));
    });
    test.on("end", () => {
      const outcome = failures.length ? "failed" : test._skip || test._todo ? "skipped" : "passed";
      report.ended(name, outcome, file, failures.join("\n\n"));
    });
  }

  Results.prototype.push = function (test) {
    harness ??= this;
    if (harness !== this) return push.call(this, test);
    if (!report) {
      report = shared.openReport();
      shared.hide();
    }
    const declaredIn = declaringFile();
    const file = declaredIn ? shared.relative(declaredIn) : "";
    const name = [file, test.name].filter(Boolean).join(" > ");
    // A test's name does not say whether its subtests are wanted, so only files are picked.
    if (!isWanted(declaredIn, "")) return;
    follow(test, name, file);
    return push.call(this, test);
  };
};
