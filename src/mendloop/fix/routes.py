"""What follows a planning or fixing turn: a commit to prove, a comment, a reason to stop, or a question."""

import os

import msgspec

from mendloop.agents.base import Outcome
from mendloop.fix import aids, commits, discovery, feasibility, prose, turns
from mendloop.fix.model import Text
from mendloop.fix.results import FixResult, PlanResult
from mendloop.fix.work import Work

_LONGEST_COMMENT = 10_000


def after_plan(work: Work, outcome: Outcome[PlanResult]) -> None:
    plan = outcome.result or PlanResult(brief=outcome.text)
    if plan.question.strip():
        _ask(work, plan.question)
    else:
        work.case.plan = work.put(plan.brief)
        work.go("fixing")


def after_fix(work: Work, outcome: Outcome[FixResult]) -> None:
    case, task = work.case, work.task
    result = _without_tree_path(work, outcome.result or FixResult())
    if task.result:
        result = _completed(result, work.get(task.result, FixResult), only_merged=bool(task.conflicts))
    task.result, task.feedback = work.put(result), None
    if result.summary.strip():
        work.progress.say(f'the agent says: "{prose.fit_to_store(result.summary, 160)}"')
    aids.after_turn(work, result)
    discovery.note(work, result.discovered)
    snapshot = turns.take_tree(work)
    changed = snapshot.tree != work.mirror.tree(task.start)
    case.left_out = snapshot.left_out[:20]
    if not case.pull:
        case.route, case.draft = result.route, task.result
        work.note("route", key=result.route, route=result.route, reproduced=result.reproduced)
        if result.route != "fix_pr" and not result.question.strip():
            _leave_unfixed(work, result)
            return
    if changed or task.kind in ("fix", "merge") or len(task.parents) > 1:
        commits.make(work, snapshot.tree, result)
        work.go("proving")
    else:
        case.head = work.published.head
        work.go("answering")
    if result.question.strip() and (changed or task.kind != "feedback"):
        _ask(work, result.question)


def send_back(work: Work, feedback: str) -> None:
    work.task.feedback = work.put(feedback)
    work.go("fixing")


def send_back_once(work: Work, about: str, feedback: str) -> bool:
    """Give the agent one chance to mend something, and say whether this was it."""
    if about in work.task.warned:
        return False
    work.task.warned.append(about)
    send_back(work, feedback)
    return True


def _completed(result: FixResult, earlier: FixResult, only_merged: bool) -> FixResult:
    """A second try need not repeat what the first had to say, and resolving a conflict changes none of it."""
    if only_merged:
        return msgspec.structs.replace(earlier, question=result.question, discovered=result.discovered, hints_used=())
    said = {name: getattr(earlier, name) for name in ("title", "motivation", "reproduction")}
    # What the scan stopped is not carried over, or no later try could be rid of it.
    kept = {name: words for name, words in said.items() if not getattr(result, name) and prose.is_clean(words)}
    return msgspec.structs.replace(result, lesson=result.lesson or earlier.lesson, **kept)


def _leave_unfixed(work: Work, result: FixResult) -> None:
    words = (result.comment if result.route == "comment_only" else result.reason) or result.summary or result.reason
    if feasibility.route(result.reproduced, result.scope) == "fix_pr":
        objection = f"You chose {result.route}, yet you say that it is reproduced and bounded. Then fix it."
    elif not prose.quoted(words, _LONGEST_COMMENT):
        objection = f"You chose {result.route} but gave no {'comment' if result.route == 'comment_only' else 'reason'}."
    elif result.route == "comment_only":
        work.case.text = work.put(Text("", f"{prose.quoted(words, _LONGEST_COMMENT)}\n\n{prose.DISCLOSURE}"))
        work.go("commenting")
        return
    else:
        aids.learn(work, "triaged", work.case.base, work.case.url)
        work.finish("triaged", prose.fit_to_store(words))
        return
    if not send_back_once(work, "route", objection):
        work.ask(
            "question",
            "The agent will neither fix this issue nor explain why not. What should it do?",
            approvable=False,
        )


def _ask(work: Work, question: str) -> None:
    work.ask("question", f"The agent asks: {prose.fit_to_store(question, 1500)}", approvable=False)


def _without_tree_path(work: Work, result: FixResult) -> FixResult:
    """Agents name files by their full path, which means nothing to a reader and would trip the scan."""
    text = msgspec.json.encode(result)
    for path, short in ((f"{work.tree}{os.sep}", b""), (str(work.tree), b".")):
        text = text.replace(msgspec.json.encode(path)[1:-1], short)
    return msgspec.json.decode(text, type=FixResult)
