// Reports each test of AVA, from the messages that its workers send to the main process.
const children = require("node:child_process");
const { fileURLToPath } = require("node:url");
const threads = require("node:worker_threads");
const shared = require("./shared.cjs");

const FAILURES = ["uncaught-exception", "unhandled-rejection", "internal-error", "hook-failed", "missing-ava-import"];

function describe(error = {}) {
  const details = (error.formattedDetails ?? error.values ?? []).map((part) => `${part.label}\n${part.formatted}`);
  return [`${error.name}: ${error.message}`, ...details, error.stack ?? error.formattedError ?? ""].join("\n");
}

function listen(worker, location, report) {
  const file = shared.relative(location.startsWith("file:") ? fileURLToPath(location) : location);
  worker.on("message", ({ ava: event } = {}) => {
    const name = `${file} > ${event?.title}`;
    if (event?.type === "selected-test" && (event.skip || event.todo)) report.ended(name, "skipped", file);
    else if (event?.type === "selected-test") report.began(name, file);
    else if (event?.type === "test-passed") report.ended(name, event.knownFailing ? "skipped" : "passed", file);
    else if (event?.type === "test-failed") report.ended(name, "failed", file, describe(event.err));
    else if (FAILURES.includes(event?.type)) report.ended(file, "broken", file, describe(event.err));
  });
}

exports.attach = () => {
  const report = shared.openReport();
  threads.Worker = class extends threads.Worker {
    constructor(program, options) {
      super(program, options);
      if (options?.workerData?.options?.file) listen(this, options.workerData.options.file, report);
    }
  };
  const { fork } = children;
  children.fork = (...given) => {
    const child = fork(...given);
    const { send } = child;
    child.send = (message, ...more) => {
      if (message?.ava?.type === "options") listen(child, message.ava.options.file, report);
      return send.call(child, message, ...more);
    };
    return child;
  };
  require("node:module").syncBuiltinESMExports();
};
