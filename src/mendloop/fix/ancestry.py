"""Where the commits of a pull request come from, whatever has happened to its base."""

from collections.abc import Iterable

from mendloop.cases import events
from mendloop.fix import commits
from mendloop.fix.step_context import StepContext
from mendloop.kernel import door
from mendloop.kernel.errors import UnavailableError

_MOST_FORMER_BASES = 50


def follow_base(step: StepContext, branch: str) -> None:
    """Fetch the base's present tip, and record it if the base was rewritten or exchanged for another branch."""
    case = step.case
    published = step.published
    mirror = step.mirror
    tip = mirror.fetch(step.origin, f"refs/heads/{branch}")
    if tip is None:
        raise UnavailableError(f"The branch {branch} is gone from the forge; restore it, or cancel the case.")
    last_seen = published.base_tip or case.base
    if branch != case.base_branch or not (last_seen == tip or mirror.is_ancestor(last_seen, tip)):
        remember_bases(step, [case.base, last_seen])
        published.new_base = tip
        if tip != case.base and mirror.is_ancestor(tip, published.head):
            published.unjudged = True  # There is nothing to merge in, but the proof began elsewhere.
        step.note(events.BaseRewritten(branch=branch, base=tip))
    case.base_branch = branch
    published.base_tip = tip


def remember_bases(step: StepContext, bases: Iterable[str]) -> None:
    known = dict.fromkeys([*step.published.former_bases, *bases])
    step.published.former_bases = list(known)[-_MOST_FORMER_BASES:]


def remember_original_base(step: StepContext) -> None:
    """Record the base of a pull request that we have no record of. It is the parent of our first commit."""
    head = step.mirror.fetch(step.origin, f"refs/pull/{step.published.number}/head")
    if head:
        author = commits.author(step)["EMAIL"]
        options = ("--first-parent", "--reverse", "--parents", "--fixed-strings", f"--committer=<{author}>")
        remember_bases(step, step.mirror.text("rev-list", *options, head, f"^{step.case.base}", "--").split()[1:2])


def notice_rebase(step: StepContext, head: str) -> None:
    """If a person has rewritten the branch, record the parent of our first commit as a former base.

    If no commit of ours can be recognised, only the head is taken for the fix.
    """
    if head != step.published.head and not step.mirror.is_ancestor(step.published.head, head):
        first = _first_of_ours(step, head) or head
        remember_bases(step, filter(None, [step.mirror.resolve(f"{first}^")]))


def strays(step: StepContext, head: str) -> set[str]:
    """Return the commits that `head` would bring into its base, though they are not work on this pull request.

    They are from an earlier base, or came with a person's merge or rebase. A base can gain and lose a commit between
    two of our polls, so the second kind may be one that was dropped on purpose.
    """
    published = step.published
    found = _beyond_base(step, step.case.base, *published.former_bases)
    if head != published.head or published.their_heads:
        found |= _merged_in(step, head)
    return (found & _beyond_base(step, head)) - pushed_by_us(step) if found else set()


def unvouched(step: StepContext, head: str) -> set[str]:
    """Return the commits that a merge would bring, and that neither we nor a writer are known to have pushed."""
    brought = _beyond_base(step, head) - pushed_by_us(step)
    # The forge lets only writers push to its own branches, but a fork has other people's rules.
    in_repository = step.case.head_repo.lower() == step.forge.repo.slug.lower()
    return strays(step, head) if brought and in_repository else brought


def lacks_new_base(step: StepContext, head: str) -> bool:
    new_base = step.published.new_base
    return bool(new_base) and not step.mirror.is_ancestor(new_base, head)


def pushed_by_us(step: StepContext) -> set[str]:
    return door.written(step.store, step.case.id, "push")


def _merged_in(step: StepContext, head: str) -> set[str]:
    pushed = _beyond_base(step, head, *step.published.their_heads, *pushed_by_us(step), first_parent=True)
    return _beyond_base(step, head) - pushed


def _first_of_ours(step: StepContext, head: str) -> str | None:
    """Find our oldest commit in `head`, or its copy. A rebase or an amendment keeps the author and the date."""
    pushed = pushed_by_us(step)
    stamps = set(_stamps(step, "--no-walk", "--ignore-missing", *pushed).values()) if pushed else set()
    own_address = commits.author(step)["EMAIL"]
    for commit, stamp in _stamps(step, "--reverse", "--topo-order", head, f"^{step.published.base_tip}").items():
        # Of a pull request that we only adopted, we have no record.
        if stamp in stamps or (not pushed and stamp.startswith(f"{own_address} ")):
            return commit
    return None


def _stamps(step: StepContext, *selection: str) -> dict[str, str]:
    """Return the author's address and time for each selected commit."""
    entries = step.mirror.fields("log", "-z", "--format=%H %ae %at", *selection, "--")
    return dict(entry.split(" ", 1) for entry in entries)


def _beyond_base(step: StepContext, *tips: str, first_parent: bool = False) -> set[str]:
    """Return the commits of `tips` that the base lacks. Skip a tip that is not here, as no fetched head has it."""
    if set(tips) == {step.published.base_tip}:
        return set()
    options = ["--ignore-missing", "--first-parent"] if first_parent else ["--ignore-missing"]
    return set(step.mirror.text("rev-list", *options, *tips, f"^{step.published.base_tip}", "--").split())
