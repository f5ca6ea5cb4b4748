// Loaded by every Node process of a test run, up to the runner. It asks that for a report, and applies the focus.
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const shared = require("./shared.cjs");

const program = process.argv[1] ?? "";
const report = (kind) => path.join(shared.reports, `${kind}-${process.pid}.json`);
const own = process.argv.slice(2);

// Call `use` with the exports of the first module whose path matches, once it has loaded.
function whenLoaded(pattern, use) {
  const { load } = Module.prototype;
  let waiting = true;
  Module.prototype.load = function (filename) {
    const result = load.call(this, filename);
    if (waiting && pattern.test(filename.replaceAll(path.sep, "/"))) {
      waiting = false;
      use(this.exports);
    }
    return result;
  };
}

function withArguments(words) {
  process.argv.splice(2, Infinity, ...words);
}

// In a workspace, each package's runner gets only its own files.
function focusHere() {
  const files = shared.focus();
  const here = files?.filter((file) => file.startsWith(process.cwd() + path.sep));
  return here?.length ? here : files;
}

// Jest and Vitest choose tests by a pattern for their titles, which they join with spaces.
function withoutLeftOut() {
  const titles = shared.leftOut().map((name) => name.split(" > ").slice(1).join(" "));
  if (!titles.length || own.some((word) => /^(-t\b|--testNamePattern)/.test(word))) return [];
  const escaped = titles.map((title) => title.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return [`--testNamePattern=^(?! ?(?:${escaped.join("|")})$)`];
}

const runners = {
  jest() {
    const kept = own.filter((word) => !/^(--bail|-b$|--outputFile=|--passWithNoTests)/.test(word));
    const patterns = (shared.focus() ?? []).map((file) => file.replace(/[^\w/-]/g, "."));
    const ours = ["--json", `--outputFile=${report("jest")}`, "--bail=0", "--passWithNoTests"];
    withArguments([...patterns, ...kept, ...ours, ...withoutLeftOut()]);
    // Tests that run in Jest's own process can read its arguments.
    whenLoaded(/\/jest-(runner|environment-[\w-]+)\//, () => withArguments(own));
    shared.hide();
  },
  vitest() {
    const files = shared.focus();
    const narrowed = files ? [...files, "--passWithNoTests"].filter((word) => !own.includes(word)) : [];
    const ours = ["--reporter=default", "--reporter=json", `--outputFile.json=${report("jest")}`];
    withArguments([...own, ...ours, ...narrowed, ...withoutLeftOut()]);
    shared.hide();
  },
  ava() {
    const files = (focusHere() ?? []).map((file) => path.relative(process.cwd(), file));
    withArguments([...own.filter((word) => word !== "--fail-fast"), "--no-fail-fast", ...files]);
    require("./ava.cjs").attach();
    shared.hide();
  },
  tap() {
    const places = Module._nodeModulePaths(process.cwd()).map((folder) => path.join(folder, "tap/package.json"));
    const manifest = places.find((place) => fs.existsSync(place));
    const isOld = parseInt(JSON.parse(fs.readFileSync(manifest, "utf8")).version) < 17;
    const uncovered = isOld ? ["--no-coverage"] : ["--disable-coverage", "--allow-empty-coverage"];
    const files = focusHere()?.map((file) => path.relative(process.cwd(), file));
    const kept = files ? own.filter((word) => word.startsWith("-") || !/\.[cm]?[jt]s$|\*|^tests?\/?$/.test(word)) : own;
    withArguments([...kept, "--reporter=tap", "--no-bail", ...uncovered, ...(files ?? [])]);
    fs.writeFileSync(report("tap"), "");
    shared.hide();
  },
};
const programs = {
  jest: /\/jest(\.js)?$/,
  vitest: /\/vitest(\.m?js)?$/,
  ava: /\/\.bin\/ava$|\/ava\/(entrypoints\/)?cli\.m?js$/,
  tap: /\/\.bin\/tap$|\/tap\/(bin|dist\/esm)\/run\.m?js$/,
};

if (shared.reports && require("node:worker_threads").isMainThread) {
  const runner = Object.keys(programs).find((name) => programs[name].test(program.replaceAll(path.sep, "/")));
  if (runner) {
    runners[runner]();
  } else if (process.env.NODE_TEST_CONTEXT) {
    if (shared.focus()?.includes(program) === false) process.exit(0); // node:test starts one process for each file
    shared.hide();
  } else {
    whenLoaded(/\/mocha\/lib\/runner\.c?js$/, (Runner) => require("./mocha.cjs").attach(Runner.Runner ?? Runner));
    whenLoaded(/\/tape\/lib\/results\.js$/, (Results) => require("./tape.cjs").attach(Results));
  }
}
