// A reporter for node:test that writes one result a line.
import path from "node:path";
import shared from "./shared.cjs";

export default async function* (events) {
  const report = shared.openReport();
  const titles = [];
  let outermost; // The file of the suite, since a helper in another file may define its tests.
  const printed = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:start" && data.nesting === 0) outermost = data.file;
    if (type === "test:stderr") printed.set(path.resolve(data.file), (printed.get(path.resolve(data.file)) ?? "") + data.message);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const source = (data.nesting > 0 && outermost) || data.file;
    const file = source ? shared.relative(source) : "";
    const error = data.details?.error;
    let name = [file, ...titles.slice(0, data.nesting), data.name].join(" > ");
    let outcome = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    let detail = String(error?.cause?.stack ?? error?.message ?? "");
    if (path.resolve(data.name) === data.file) {
      // The file itself: it had no tests, or its process failed outside them.
      if (outcome !== "failed") continue;
      [name, outcome, detail] = [file, "broken", printed.get(data.file) ?? detail];
    } else if (data.details?.type === "suite" && (!error || error.failureType === "subtestsFailed")) {
      continue;
    }
    report.ended(name, outcome, file, detail);
  }
}
