"""The text of a pull request. The agent explains; what was seen comes from the proof and from git alone."""

import re

from mendloop.cases.model import Text
from mendloop.fix import integrations, prose, pull_template, repository_rules
from mendloop.fix.results import FixResult
from mendloop.fix.step_context import StepContext
from mendloop.forges.text import code_span, fenced, inert
from mendloop.git.repo import Change, legible
from mendloop.kernel.paths import is_test
from mendloop.proof.model import Proof

HEADINGS = {
    "motivation": ("Motivation", "动机"),
    "approach": ("Approach", "改动思路"),
    "changes": ("Changes", "具体改动"),
    "key_code": ("Key code", "关键代码"),
    "reproduction": ("How to reproduce", "如何复现"),
    "validation": ("Validation", "验证"),
    "risks": ("Risks and what is not covered", "风险与未覆盖"),
}
_MOST_FILES = 40
_MOST_CODE_LINES = 30


def compose(step: StepContext) -> Text:
    case = step.case
    proof = step.case.attempt.proof
    assert proof, "nothing is published without a proof"
    draft = step.get(case.attempt.draft, FixResult) if case.attempt.draft else FixResult()
    changes = step.mirror.changes(case.base, step.head)
    sections = {
        "motivation": prose.quoted(draft.motivation) or f"The issue reports: {code_span(_issue_title(step))}",
        "approach": prose.quoted(draft.summary) or "The agent gave no account of its approach; see the key code.",
        "changes": _changes(changes),
        "key_code": _key_code(step, changes),
        "reproduction": "\n\n".join(filter(None, [prose.quoted(draft.reproduction), _how_to_run(proof)])),
        "validation": _validation(proof),
        "risks": "\n".join(f"- {risk}" for risk in risks(draft, proof)),
    }
    style = integrations.pull_style(step)
    # No style may leave out the section on what was and was not shown.
    order = dict.fromkeys([*style.sections, "validation"] if style else HEADINGS)
    chinese = style is not None and style.language == "zh"
    parts = [(name, HEADINGS[name][chinese], sections[name]) for name in order if sections[name]]
    body = pull_template.fill(repository_rules.pull_template(step.mirror, case.base), parts)
    # The link comes last, after every choice of wording, so that nothing can reword it.
    ending = [_link(step, draft), prose.DISCLOSURE]
    return Text(prose.title(draft.title, case.title, case.number), "\n\n".join(filter(None, [body, *ending])))


def risks(draft: FixResult, proof: Proof) -> list[str]:
    stated = [prose.quoted(words).replace("\n", "\n  ") for words in (draft.risks, draft.not_covered)]
    partial = "" if draft.complete else "This solves only part of the issue."
    limit = "A test that tells two commits apart does not show that the change is right; that is for review."
    return [risk for risk in (*stated, partial, limit) if risk]


def _issue_title(step: StepContext) -> str:
    return step.case.title if prose.is_clean(step.case.title) else "see the issue"


def _link(step: StepContext, draft: FixResult) -> str:
    """Return the line that links the issue. A closing keyword works, as a case starts from the default branch."""
    case = step.case
    if case.repo is None:
        return ""
    return f"{'Fixes' if draft.complete else 'Related to'} {case.tracker.slug if case.tracker else ''}#{case.number}"


def _changes(changes: list[Change]) -> str:
    lines = []
    for change in changes[:_MOST_FILES]:
        size = "binary" if change.binary else f"+{change.added} −{change.removed}"
        how = {"A": "new, ", "D": "deleted, ", "R": "renamed, "}.get(change.status, "")
        lines.append(f"- {code_span(legible(change.path))} ({how}{size})")
    more = [f"- and {len(changes) - _MOST_FILES} more files"] if len(changes) > _MOST_FILES else []
    return "\n".join(lines + more)


def _key_code(step: StepContext, changes: list[Change]) -> str:
    """Return the hunk with the most changes in the most changed source file, as a code block."""
    readable = [change for change in changes if not change.binary and change.added + change.removed]
    if not readable:
        return ""
    is_document = re.compile(r"\.(md|rst|txt|adoc|lock)$|CHANGE").search
    main = max(readable, key=lambda c: (not is_test(c.path), not is_document(c.path), c.added + c.removed))
    hunks = re.split(r"^@@.*\n", step.mirror.diff(step.case.base, step.head, main.path), flags=re.MULTILINE)[1:]
    lines = max(hunks, key=lambda hunk: len(re.findall(r"^[-+]", hunk, re.MULTILINE)), default="").splitlines()
    code = "\n".join(line[:200] for line in lines[:_MOST_CODE_LINES]) + ("\n…" if lines[_MOST_CODE_LINES:] else "")
    return fenced(code, "diff") if code and prose.is_clean(code) else ""


def _command(proof: Proof) -> str:
    command = prose.without_folders(proof.command)
    return code_span(command) if prose.is_clean(command) else "the project's test command"


def _how_to_run(proof: Proof) -> str:
    if proof.verdict != "proven" and not proof.corrected:
        return f"Run {_command(proof)}."
    return f"Run {_command(proof)} with this change's tests on `{proof.base[:7]}` to see the failure."


def _validation(proof: Proof) -> str:
    ran = f"mendloop ran {_command(proof)} on the base `{proof.base[:7]}` and on `{proof.head[:7]}`."
    parts = [ran if proof.verdict == "proven" else f"**This change is unproven.** {inert(proof.summary)} {ran}"]
    if proof.corrected:
        parts = [f"{ran} {_correction(proof)}"]
    if proof.table:
        rows = [f"| {_cell(row.name)} | {row.before} | {row.after} |" for row in proof.table]
        parts.append("\n".join(["| Test | Before | After |", "|---|---|---|", *rows]))
    return "\n\n".join(parts + [inert(note) for note in proof.notes])


def _correction(proof: Proof) -> str:
    turned = ", ".join(code_span(name) for name in proof.fail_to_pass[:10])
    lines = [
        f"- {code_span(each.file)}: {code_span(each.old)} became {code_span(each.new or 'nothing')}"
        for each in proof.corrected
    ]
    opening = f"{turned} went from red to green. **This change corrects what a test expects**, which is for review:"
    return "\n".join([opening, "", *filter(prose.is_clean, lines)])


def _cell(name: str) -> str:
    return code_span(name[:200], in_table=True)
