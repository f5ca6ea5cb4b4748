// Narrows Mocha's runner to the focus, and reports each test.
const shared = require("./shared.cjs");

const fileOf = (test) => test.file ?? (test.parent ? fileOf(test.parent) : undefined);
const titles = (test) => (test.parent ? [...titles(test.parent), test.title] : []);

function identify(test) {
  const file = fileOf(test) ? shared.relative(fileOf(test)) : "";
  return [[file, ...titles(test)].filter(Boolean).join(" > "), file];
}

function narrow(suite, isWanted) {
  suite._bail = false;
  suite.tests = suite.tests.filter((test) => isWanted(fileOf(test), identify(test)[0]));
  for (const inner of suite.suites) narrow(inner, isWanted);
}

exports.attach = (Runner) => {
  const { run } = Runner.prototype;
  let running = false; // A runner that the tests start is theirs.
  Runner.prototype.run = function (...given) {
    if (running) return run.apply(this, given);
    running = true;
    const report = shared.openReport();
    const end = (outcome) => (test, error) => {
      const [name, file] = identify(test);
      report.ended(name, outcome, file, error ? `${error.name}: ${error.message}\n${error.stack}` : "");
    };
    narrow(this.suite, shared.selection());
    shared.hide();
    this.on("test", (test) => report.began(...identify(test)));
    this.on("pass", end("passed"));
    this.on("fail", end("failed"));
    this.on("pending", end("skipped"));
    this.on("end", () => (running = false));
    return run.apply(this, given);
  };
};
