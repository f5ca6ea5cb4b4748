"""Credentials with no shape of their own, known by where they stand: `password=`, in a URL, after `Bearer`."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from mendloop.kernel import paths
from mendloop.kernel.effect import Content
from mendloop.kernel.scan_letters import BRACKETS, EMPHASIS, FOREIGN, QUOTES, line_before
from mendloop.kernel.scan_tokens import Suspect

_WRAPPING = rf"[{EMPHASIS}`{QUOTES}{BRACKETS}]"
_PASSWORD = "pass(?:word|wd|phrase) | pwd | _pass | 密[码碼] | 口令 | パスワード | 비밀번호 | [Пп]ароль"
_KEY = f"""(?P<key>
    (?P<password> {_PASSWORD} )
    | secret(?:[_-]?key)?(?:_base)? | token | (?:api|access|auth|private|signing|client)[_-]?key
    | [密秘私金][钥鑰] | 令牌 )"""
_AFTER_KEY = rf"""(?:\\?["'])?\]? (?:\ ?{_WRAPPING}){{0,5}}+ (?: :\ ?(?:str|string|&str|bytes)(?=\ ?=) )?"""
_SIGN = rf"""(?P<sign> [ \t]{{0,40}}+ (?: := | => | =(?!=) | [:：＝﹕] | [是为為][:：]? )
    (?: [{EMPHASIS}`]{{1,3}}(?=[ \t]) )? [ \t]{{0,40}}+ )"""
_IN_QUOTES = rf"""[^\s"'{FOREIGN}]{{6,300}}"""
_VALUE = rf"""(?:
    [{EMPHASIS}]{{0,3}} [bru]?\\?(?P<quote>["']|``?) (?P<quoted>{_IN_QUOTES}?)
        (?: \\?(?P=quote) | (?P<cut>(?=[{FOREIGN}])) )
    | [{EMPHASIS}]{{0,3}} [{QUOTES}]\ ? (?P<foreign_quoted>{_IN_QUOTES}+) \ ?[{QUOTES}]
    | [{BRACKETS}]? (?P<bare> [^\s"'`,;&()\[\]{{}}<>\\{FOREIGN}]{{6,300}}+ ) (?![(\[{{<](?![{FOREIGN}])) )"""
_ASSIGNED = re.compile(
    f"(?=[pstac_{FOREIGN}]) {_KEY} {_AFTER_KEY} {_SIGN} {_VALUE}", re.VERBOSE | re.IGNORECASE | re.ASCII
)
# As in "the password is now X" and "密码（测试环境）：X".
_IN_SENTENCE = re.compile(
    rf"(?: {_PASSWORD} | [密秘私金][钥鑰] | 令牌 ) [^\n]{{1,30}}? (?<![!-'*+\-./0-9=?-Z\\^_a-z~])"
    r"(?P<value> [A-Za-z0-9][A-Za-z0-9!@#$%^&*]{11,63}+ ) (?![\w(/=-]|\.\w)",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_IN_URL = re.compile(r"://[^\s/:@\"']{0,100}:(?P<value>[^\s/@\"']{3,300})@(?=[\w.-])(?P<host>[A-Za-z0-9_.-]{0,253})")
_IN_HEADER = re.compile(
    rf"(?:Bearer|Basic|uthorization[\W_]{{1,8}}token){_WRAPPING}{{0,4}}[ ：]{_WRAPPING}{{0,4}}"
    r"(?P<value>[\w.~+/-]{16,}+=*)",
    re.ASCII,
)

_PROGRAM = re.compile(r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kts?|scala|rb|php|cs|[ch](?:pp)?|cc|swift|lua|exs?|dart)\b")
_LOCAL_HOST = re.compile(r"[\w-]+|127\.0\.0\.1|(?:.*\.)?(?:example(?:\.\w+)?|test|invalid|localhost)")

_PLACEHOLDER = re.compile(
    r"^(?:[$%@!][\w.:>$/-]*%?$|\$\(|[\[(].*[\])+*?]$|~?\.{0,2}/[\w./-]*$)|\{[^{]*\}|<[^<]*>|\{\{|[$#]\{|%s\b|%\("
    r"|\.\.\.|\*\*\*|xxx|://|\\[wdsx]|[^ -~]"
    r"|example|dummy|fake|sample|placeholder|redacted|change.?(?:me|it|this)|your|not.?a?.?real|^test|^mock"
    # What a form or a manual says of a password: its length, its letters, its cipher.
    r"|^\d{1,3}[-~]\d{1,3}$|a-z(?:A-Z|0-9)|^(?:(?:hmac|aes|rsa|sha|md|sm|base|utf|pbkdf|argon|ed|[hre]s|pkcs|oauth|ecdsa|gcm|cbc|id)"
    r"[-_#]?(?:[1-5]|8|16|32|64|128|192|256|384|512|1024|2048|3072|4096|25519|2\.0)?[-_/+]?){1,4}$",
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


class _Assignment(NamedTuple):
    key: str
    is_password: bool
    sign: str
    """The assignment sign, in ASCII, with the blanks around it."""
    value: str
    quoted: bool
    before: str
    after: str
    is_unfinished: bool
    """The quoted value goes on in another script."""
    is_foreign: bool
    """Its key or its punctuation belongs to no programming language."""


def written_out(content: Content) -> Iterator[Suspect]:
    """Find credentials that are written out. Tests are full of made-up ones, so there only a generated one counts."""
    in_test = paths.is_test(content.path) or paths.is_example(content.path)
    in_program = bool(_PROGRAM.search(content.path))
    for match in _ASSIGNED.finditer(content.text):
        found = _read(match)
        lenient = in_test or (in_program and _may_be_variable(found))
        if content.prose and found.quoted:  # most likely quoted from a test, as "password123" is
            lenient = bool(_STOCK.fullmatch(re.sub(r"\d+", "", found.value))) and "`" not in match[0]
        if not _is_stand_in(found.value) and (_is_generated(found.value) or (not lenient and _is_chosen(found))):
            kind = "a password" if match["password"] else "a secret key or token"
            yield match.start(), kind, [found.value]
    for match in _IN_SENTENCE.finditer(content.text if content.prose else ""):
        value = match["value"].rstrip("*!")
        is_mixed = all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", r"\d"))
        if is_mixed and _is_generated(value) and not _is_stand_in(value):
            yield match.start(), "a password", [value]
    for match in _IN_URL.finditer(content.text):
        value = match["value"]
        lenient = in_test or (not content.prose and bool(_LOCAL_HOST.fullmatch(match["host"])))
        if not _is_stand_in(value) and (_is_generated(value) or not lenient):
            yield match.start(), "a password in a URL", [f":{value}@"]
    for match in _IN_HEADER.finditer(content.text):
        value = match["value"].rstrip(".").strip(EMPHASIS)
        if not _is_stand_in(value) and _is_generated(value):
            yield match.start(), "an authorization header", [value]


def _read(match: re.Match[str]) -> _Assignment:
    quoted = match["quoted"] or match["foreign_quoted"]
    sign = unicodedata.normalize("NFKC", match["sign"]).translate(str.maketrans("", "", f"{EMPHASIS}`"))
    return _Assignment(
        key=match["key"].lower(),
        is_password=bool(match["password"]),
        sign=sign,
        value=quoted or _without_emphasis(match),
        quoted=bool(quoted),
        before=line_before(match),
        after=match.string[match.end() : match.end() + 1],
        is_unfinished=match["cut"] is not None,
        is_foreign=not match[0].isascii(),
    )


def _without_emphasis(match: re.Match[str]) -> str:
    """Strip Markdown's emphasis from a bare value. Closing signs that never opened stay: they may mask a password."""
    value = match["bare"].rstrip(".")
    core = value.strip(EMPHASIS)
    opening, _, closing = value.partition(core) if core else ("", "", "")
    before = line_before(match)
    opened = rf"(?<![{EMPHASIS}]){re.escape(closing[::-1])}(?![{EMPHASIS}\s])"
    if closing and (closing[::-1] == opening or re.search(opened, before)):
        return core.rstrip(".")
    return value.removeprefix(opening) if opening and before.endswith(opening[::-1]) else value


def _may_be_variable(found: _Assignment) -> bool:
    """Whether a value may be a variable: unquoted, and not one with a digit in a comment, a string or a sentence."""
    if found.quoted:
        return False
    before = found.before
    in_sentence = found.is_foreign or not (before.rstrip(f" {EMPHASIS}`")[-1:] + found.after).isascii()
    is_text = re.search(r"(?:^|\s)(?:#|//)", before) or before.count('"') % 2 or before.count("'") % 2
    return not ((in_sentence or (is_text and found.sign == "=")) and re.search(r"\d", found.value))


def _is_stand_in(value: str) -> bool:
    return len(set(value)) < 4 or bool(_PLACEHOLDER.search(value) or _STOCK.fullmatch(value))


def _is_generated(value: str) -> bool:
    """Whether a value looks generated: it is long, and its pieces are too short to be words."""
    pieces = _PIECE.findall(value)
    is_code = "_" in value and value in (value.lower(), value.upper())
    return len(value) >= 12 and len(pieces) >= 5 and sum(map(len, pieces)) < 3.3 * len(pieces) and not is_code


def _is_chosen(found: _Assignment) -> bool:
    """Whether a person could have picked this as a credential, and it is not a name or a word in a sentence."""
    value = found.value
    has_digit = any(map(str.isdigit, value))
    if not found.is_password:
        return len(value) >= (16 if found.key == "token" else 8) and has_digit and not _NAME.fullmatch(value)
    if _may_be_translation(found) and not re.search(r"\d|[@#$%!&^][A-Za-z]", value):
        return False
    if _NAME.fullmatch(value):
        is_literal = found.quoted or found.sign == "="
        return is_literal and (has_digit or value.count("-") > 2) and not re.search(r"(?i)pass|pwd|\.", value)
    if value.isalpha():
        return "=" in found.sign if found.quoted else found.sign == "="
    return True


def _may_be_translation(found: _Assignment) -> bool:
    """Whether a value may be translated text, as in `"密码": "Forgot?"` or `password=Contraseña` (partly ASCII)."""
    goes_on = not found.quoted and "LATIN" in unicodedata.name(found.after or " ", "")
    return not found.key.isascii() or found.is_unfinished or goes_on
