"""The ways in which a maintainer says "do not merge this yet"."""

import re
from collections.abc import Iterable

from mendloop.fix.trust import Trust
from mendloop.forges.base import Forge
from mendloop.forges.model import Comment, Pull, Review
from mendloop.forges.text import visible

_DO_NOT_MERGE = (
    r"(?<![a-z])(?:do[ _-]?not|don['’]?t|not[ _-](?:for|to|ready[ _-](?:for|to)))[ _-]?merge(?![a-z])"
    r"|(?:勿|不要|不能|不可|暂不|禁止|暂缓|别)合[并入併]|先别合|勿合"
)
_UNFINISHED = r"wip|dnm|draft|work[ _-]in[ _-]progress|on[ _-]hold|hold"
_BLOCKED = r"blocked|not[ _-]ready|no[ _-]?merge|merge[ _-]?(?:freeze|blocker)"
_LABEL = re.compile(
    rf"{_DO_NOT_MERGE}|(?<![a-z])(?:{_UNFINISHED}|{_BLOCKED})(?![a-z])|暂缓|搁置|阻塞|草稿", re.IGNORECASE
)
# In a title these words can also be what the fix is about, so they must stand apart or in capitals.
_TITLE_MARK = rf"(?:{_UNFINISHED}|{_DO_NOT_MERGE})"
_FOR_NOW = r"(?: (?:this|it|me))?(?: (?:just )?yet| for now| right now| please)?"
_TITLE = re.compile(
    rf"(?i:(?:{_DO_NOT_MERGE}){_FOR_NOW}(?: ?(?:[^\w\s`'\"]|$)| (?:until|till|before|unless)\b))|"
    rf"(?i:^\W{{0,4}}{_TITLE_MARK} ?(?:[:：!|]|- |$)|[\[(【（]{_TITLE_MARK}[\])】）])"
    r"|(?<![A-Za-z])(?:DNM|DO[ _-]NOT[ _-]MERGE|DON['’]?T MERGE)(?![A-Za-z])|^WIP\b|\bWIP$|^🚧|勿合"
    r"|(?i:\bon[ -]hold\b|\bhold off\b)|暂缓"
)
_COMMAND = re.compile(
    r"^[ \t]{0,3}/(?:mendloop )?(?:(?P<release>unhold|remove-hold|hold[ \t]{1,9}cancel)|hold)(?![a-z-]).*",
    re.IGNORECASE | re.MULTILINE,
)
_WAIT = (
    r"\b(?:(?<!no need to )hold(?:ing)? off|on[ -]hold|not (?:just )?yet[,.!;]"
    r"|(?:please|let['’]?s|we should) (?:wait|hold)\b"
    r"|wait (?:with|until|till|before)|wait for (?:the |a |my )?(?:next )?(?:release|review|go|v?\d)"
    r"|(?:(?<!why )not|never|no|[a-z]{2,7}n['’]t|cannot) (?:(?:want|ready|going) )?(?:to )?(?:be |get )?"
    r"(?:merged?|merging|land)\b(?! conflict| commit)"
    r"|merge (?:this |it )?(?:only )?(?:after|later|once))"
    r"|暂缓|先等|等一?等|等一下|再合[并入併]"
)
_REQUEST = re.compile(f"{_DO_NOT_MERGE}|{_WAIT}", re.IGNORECASE)
_QUOTATION = re.compile(r"^[ \t]{0,3}>.*", re.MULTILINE)


def anywhere(forge: Forge, trust: Trust, pull: Pull, comments: Iterable[Comment]) -> str:
    """Describe a hold on the merge from any source, or return "". A hold outlives the dismissal of its review."""
    if hold := on_pull(pull):
        return hold
    reviews = forge.reviews(pull.number, dismissed=True)
    in_threads = [comment for thread in forge.threads(pull.number) for comment in thread.comments]
    return in_conversation([*comments, *in_threads], reviews, trust)


def on_pull(pull: Pull) -> str:
    """Describe a hold in the labels or title, or return "". Only people with rights on the repository can set those."""
    if label := next((label for label in pull.labels if _LABEL.search(label)), None):
        return f"the label `{label}`"
    return "its title" if _TITLE.search(pull.title) else ""


def in_conversation(comments: Iterable[Comment], reviews: Iterable[Review], trust: Trust) -> str:
    """Describe the first hold that still stands in the comments and reviews, or return ""."""
    return next(map(in_words, standing(comments, reviews, trust)), "")


def in_words(hold: Comment) -> str:
    return f"a comment by {hold.author}, until `/unhold`"


def standing(comments: Iterable[Comment], reviews: Iterable[Review], trust: Trust) -> list[Comment]:
    """List the comments whose holds are not lifted.

    `/unhold` lifts all. A request in plain words is also lifted once its author approves.
    """
    said = [(comment, False) for comment in comments]
    said += [(review.comment, review.state == "approved") for review in reviews]
    commands: list[Comment] = []
    requests: list[Comment] = []
    for comment, approves in sorted(said, key=lambda pair: pair[0].created_at):
        if approves:
            requests = [request for request in requests if request.author != comment.author]
        # Only a writer's text is worth parsing, and only a text with such words is worth asking who is a writer.
        if trust.is_ours(comment) or not _speaks_of_holds(comment.body) or not trust.may_hold(comment.author):
            continue
        text = _QUOTATION.sub("", visible(comment.body))
        if not _speaks_of_holds(text):
            continue
        last_command = next(reversed(list(_COMMAND.finditer(text))), None)
        if last_command is None:
            requests.append(comment)
        elif not last_command["release"]:
            commands.append(comment)
        elif trust.is_unaltered(comment):
            commands = []
            requests = []
    return commands + requests


def without_commands(text: str) -> str:
    """Remove the hold commands from a text. They are meant for mendloop, and are not feedback for the agent."""
    return _COMMAND.sub("", text).strip()


def _speaks_of_holds(text: str) -> bool:
    return bool(_COMMAND.search(text) or _REQUEST.search(text))
