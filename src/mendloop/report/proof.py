"""A proof for the terminal."""

from mendloop.proof.model import Baseline, Proof


def proof_lines(proof: Proof) -> list[str]:
    width = max((len(cell) for row in proof.table for cell in (row.before, row.after)), default=0)
    rows = [f"  {row.before:>{width}} -> {row.after:<{width}}  {row.name}" for row in proof.table]
    return [f"Proof of {proof.head[:7]}: {proof.verdict}. {proof.summary}", *rows, *_expectation_lines(proof)]


def _expectation_lines(proof: Proof) -> list[str]:
    lines = [f"  {each.file}\n    old: {each.old}\n    new: {each.new}" for each in proof.corrected]
    return [*lines, "Whether the old expectation was the fault is for a person to judge."] if lines else []


def baseline_sentence(baseline: Baseline) -> str:
    command = f"`{baseline.command}`" if baseline.command else ""
    if baseline.problem:
        return f"{command} did not work. {baseline.problem}" if command else baseline.problem
    if not (baseline.passing or baseline.failing):
        return f"{command} ends well, but shows no single test."
    if not baseline.passing:
        return f"{command} runs, but fails, and no test was seen to pass."
    return f"{command} works: {baseline.passing} passed, {len(baseline.failing)} failed."
