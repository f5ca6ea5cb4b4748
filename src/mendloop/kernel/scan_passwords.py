"""Credentials with no shape of their own, known by where they stand: `password=`, in a URL, after `Bearer`."""

import re
from collections.abc import Iterator

from mendloop.kernel.effect import Content
from mendloop.kernel.scan_tokens import Suspect

_ASSIGNED = re.compile(
    r"""(?=[pstac_])(?: (?P<password> pass(?:word|wd|phrase) | pwd | _pass )
                    | secret(?:[_-]?key)?(?:_base)? | token | (?:api|access|auth|private|signing|client)[_-]?key )
        (?:\\?["'])?\]? (?: :\ ?(?:str|string|&str|bytes)(?=\ ?=) )?
        (?P<sign> [ \t]{0,40} (?: := | => | =(?!=) | : ) [ \t]{0,40} )
        (?: [bru]?\\?(?P<quote>["']) (?P<quoted>[^\s"']{6,300}?) \\?(?P=quote)
          | (?P<bare> [^\s"'`,;&()\[\]{}<>\\]{6,300}+ ) (?![(\[{<]) )""",
    re.VERBOSE | re.IGNORECASE,
)
_IN_URL = re.compile(r"://[^\s/:@\"']{0,100}:(?P<value>[^\s/@\"']{3,300})@(?P<host>[\w.-]+)")
_IN_HEADER = re.compile(r"(?:Bearer|Basic|uthorization\W{1,4}token) (?P<value>[\w.~+/-]{16,}+=*)", re.ASCII)

_TEST = re.compile(r"(?i:(?<![a-z])(?:tests?|specs?|fixtures?|mocks?|testdata|conftest|examples?)(?![a-z]))|[a-z]Test")
_PROGRAM = re.compile(r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kts?|scala|rb|php|cs|[ch](?:pp)?|cc|swift|lua|exs?|dart)\b")
_LOCAL_HOST = re.compile(r"[\w-]+|127\.0\.0\.1|(?:.*\.)?(?:example(?:\.\w+)?|test|invalid|localhost)")

_PLACEHOLDER = re.compile(
    r"^(?:[$%@!][\w.:>$/-]*%?$|\$\(|[\[(].*[\])+*?]$|~?\.{0,2}/[\w./-]*$)|\{.*\}|<.*>|\{\{|[$#]\{|%s\b|%\("
    r"|\.\.\.|\*\*\*|xxx|://|\\[wdsx]|[^ -~]"
    r"|example|dummy|fake|sample|placeholder|redacted|change.?(?:me|it|this)|your|not.?a?.?real|^test|^mock",
    re.IGNORECASE,
)
_STOCK = re.compile(
    r"(?:pass(?:w[o0]rd|wd|phrase)?|p@ssw[o0]rd|pwd?|secret|token|key|api|my|new|old|bad|wrong|some|the|user|admin|root"
    r"|test(?:ing)?|foo|bar|baz|abc(?:def)?|postgres|mysql|guest|none|null|true|false|undefined|string|value|required"
    r"|\d(?!\d)|[\W_])++",
    re.IGNORECASE,
)
_NAME = re.compile(
    r"[_:*-]*[A-Za-z]+\d{0,3}(?:(?:[_./:-]+|->|\?\.)[A-Za-z]+\d{0,3})+[_!?:]*|[A-Za-z][a-z]*(?:[A-Z][a-z]+)+"
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


def written_out(content: Content) -> Iterator[Suspect]:
    """Tests are full of made-up passwords, so there only one that looks generated counts."""
    in_test = not content.prose and bool(_TEST.search(content.place))
    in_program = not content.prose and bool(_PROGRAM.search(content.place))
    for match in _ASSIGNED.finditer(content.text):
        value = match["quoted"] or match["bare"].rstrip(".")
        lenient = in_test or (in_program and _may_be_variable(value, match))
        if content.prose and match["quote"]:  # most likely quoted from a test, as "password123" is
            lenient = bool(_STOCK.fullmatch(re.sub(r"\d+", "", value)))
        if not _is_stand_in(value) and (_is_generated(value) or (not lenient and _is_chosen(value, match))):
            yield match.start(), "a password" if match["password"] else "a secret key or token", [value]
    for match in _IN_URL.finditer(content.text):
        value = match["value"]
        lenient = in_test or (not content.prose and bool(_LOCAL_HOST.fullmatch(match["host"])))
        if not _is_stand_in(value) and (_is_generated(value) or not lenient):
            yield match.start(), "a password in a URL", [f":{value}@"]
    for match in _IN_HEADER.finditer(content.text):
        if not _is_stand_in(match["value"]) and _is_generated(match["value"]):
            yield match.start(), "an authorization header", [match["value"]]


def _may_be_variable(value: str, match: re.Match[str]) -> bool:
    """An unquoted value in a program, unless it has a digit and stands in a comment or a longer string."""
    before = match.string[max(match.start() - 200, 0) : match.start()].rpartition("\n")[2]
    is_text = re.search(r"(?:^|\s)(?:#|//)", before) or before.count('"') % 2 or before.count("'") % 2
    return not match["quote"] and not (is_text and match["sign"] == "=" and re.search(r"\d", value))


def _is_stand_in(value: str) -> bool:
    return len(set(value)) < 4 or bool(_PLACEHOLDER.search(value) or _STOCK.fullmatch(value))


def _is_generated(value: str) -> bool:
    """Long, and in pieces too short to be words."""
    pieces = _PIECE.findall(value)
    is_code = "_" in value and value in (value.lower(), value.upper())
    return len(value) >= 12 and len(pieces) >= 5 and sum(map(len, pieces)) < 3.3 * len(pieces) and not is_code


def _is_chosen(value: str, match: re.Match[str]) -> bool:
    """Whether a person could have picked this as a credential, and it is not a name or a word in a sentence."""
    has_digit = any(map(str.isdigit, value))
    if not match["password"]:
        return len(value) >= (16 if "token" in match[0].lower() else 8) and has_digit and not _NAME.fullmatch(value)
    if _NAME.fullmatch(value):
        is_literal = bool(match["quote"]) or match["sign"] == "="
        return is_literal and (has_digit or value.count("-") > 2) and not re.search(r"(?i)pass|pwd|\.", value)
    if value.isalpha():
        return "=" in match["sign"] if match["quote"] else match["sign"] == "="
    return True
