"""node:test, through a reporter. The probe that this loads also serves Jest and Vitest."""

import json
import re

from mendloop.proof.results import Result
from mendloop.proof.runners.base import PROBES, Launch, probe_results


def prepare(launch: Launch) -> bool:
    command = launch.command
    options = [f"--require={json.dumps(str(PROBES / 'preload.cjs'), ensure_ascii=False)}"]
    if command.mentions("node|tsx"):
        reporters = len(re.findall(r"--test-reporter[ =]", command.text))
        destinations = command.text.count("--test-reporter-destination")
        ours = [(PROBES / "reporter.mjs").as_uri(), *([] if reporters else ["spec"])]
        options += [f"--test-reporter={reporter}" for reporter in ours]
        # Node insists on as many destinations as reporters, the command's own included.
        options += ["--test-reporter-destination=stdout"] * (len(ours) + reporters - destinations)
    launch.env["NODE_OPTIONS"] = " ".join([*options, launch.env.get("NODE_OPTIONS", "")]).strip()
    launch.insist_on("NODE_OPTIONS", " ", ["node"])
    return True


def read(launch: Launch, output: str) -> list[Result] | None:
    return probe_results(launch, "node")
