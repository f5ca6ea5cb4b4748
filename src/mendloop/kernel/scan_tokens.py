"""Credentials that give themselves away: ours by their value, others by their shape."""

import base64
import re
from collections.abc import Iterator
from importlib import import_module
from urllib.parse import quote, quote_plus

from mendloop.kernel import secrets
from mendloop.kernel.scan_letters import QUOTES, with_plain_blanks

Suspect = tuple[int, str, list[str]]
"""A suspect's offset, its kind, and its strings. It is no leak if the base commit holds all of those."""

# Importing detect-secrets is slow, so a detector is loaded only for a text with its hint. None is asked to verify.
_DETECTORS = {
    ("aws", "AWSKeyDetector"): r"A(?:3T|BIA|CCA|KIA|SIA)[0-9A-Z]{16}|aws.{0,50}[0-9a-zA-Z/+]{40}",
    ("azure_storage_key", "AzureStorageKeyDetector"): r"AccountKey=",
    ("discord", "DiscordBotTokenDetector"): r"\.[\w-]{6}\.(?=[\w-]{0,26}[A-Z0-9])[\w-]{27}",
    ("github_token", "GitHubTokenDetector"): r"gh[pousr]_\w{36}",
    ("gitlab_token", "GitLabTokenDetector"): r"gl[a-z]{2,5}-[\w-]{20}|GR1348941",
    ("mailchimp", "MailchimpDetector"): r"-us\d",
    ("pypi_token", "PypiTokenDetector"): r"pypi-AgE",
    ("sendgrid", "SendGridDetector"): r"SG\.[\w-]{22}\.",
    ("slack", "SlackDetector"): r"xox[a-z]-\d|hooks\.slack\.com/services/",
    ("square_oauth", "SquareOAuthDetector"): r"sq0csp-",
    ("stripe", "StripeDetector"): r"k_live_",
    ("telegram_token", "TelegramBotTokenDetector"): r":AA[\w-]{33}",
    ("twilio", "TwilioKeyDetector"): r"SK[a-f0-9]{32}",
}
# What detect-secrets lacks, or finds in quadratic time.
_TOKENS = {
    "a model provider's key": r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|sk-[A-Za-z0-9]{32,}|xai-[A-Za-z0-9]{40,}",
    "a credential (GitHub Token)": r"github_pat_\w{40,}",
    "a credential (Google API Key)": r"AIza[\w-]{35}",
    "a credential (Hugging Face Token)": r"hf_[A-Za-z0-9]{34,}",
    "a credential (npm Token)": r"npm_[A-Za-z0-9]{36}",
    "a webhook's secret address": r"/open-apis/bot/v2/hook/[\w-]{30,}|/api/webhooks/\d+/[\w-]{60,}",
}
_JWT = re.compile(
    r"eyJ(?:(?<![\w-]eyJ)|(?<=(?<![\w-])_eyJ)|(?<=(?<![\w-])__eyJ))[\w-]{8,}+=*+\.[\w-]{2,}+=*+\.[\w-]{8,}", re.ASCII
)
_KEY_HEADER = re.compile(r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+")
# Before the key itself: line ends, real or escaped, the quotes of a string in pieces, and fields such as DEK-Info.
_KEY_START = re.compile(
    r"""(?:\\[nr]|[\s"'`+,>#*_\\]|[^\w -~]|\b[bu]["']|[A-Z][\w-]++: [^\n\\]*+)*+[A-Za-z0-9+/]{12}"""
)
_STAND_IN = re.compile(r"EXAMPLE|[xX]{8}|0{12}|(?i:your[_-]|placeholder|redacted|dummy)")


def ours(text: str) -> Iterator[Suspect]:
    for value in secrets.known():
        for form in _disguises(value):
            if form not in text:  # Compiling a pattern costs more than looking.
                continue
            for match in re.finditer(re.escape(form), text):
                yield match.start(), "a credential that mendloop holds", [form]


def by_shape(text: str) -> Iterator[Suspect]:
    yield from _private_keys(text)
    for kind, pattern in _patterns(text):
        for match in pattern.finditer(text):
            if not _STAND_IN.search(match[0]) and not _inside_word(text, match.start()):
                yield match.start(), kind, [match[0]]
    for match in _JWT.finditer(text):
        yield match.start(), "a JSON Web Token", [match[0]]


def _patterns(text: str) -> Iterator[tuple[str, re.Pattern[str]]]:
    for kind, source in _TOKENS.items():
        yield kind, re.compile(source, re.ASCII)
    for (module, name), hint in _DETECTORS.items():
        if re.search(hint, text):
            detector = getattr(import_module(f"detect_secrets.plugins.{module}"), name)
            yield from (
                (f"a credential ({detector.secret_type})", _in_any_script(pattern)) for pattern in detector.denylist
            )


def _in_any_script(pattern: re.Pattern[str]) -> re.Pattern[str]:
    """Adapt a detect-secrets pattern, for which a Chinese letter or `_` prolongs a token and only ASCII has quotes."""
    source = pattern.pattern.replace(r"(?!\w)", "(?![A-Za-z0-9])").replace(r"[\'\"]", f"['\"`{QUOTES}]")
    return re.compile(source, pattern.flags & ~re.UNICODE | re.ASCII)


def _inside_word(text: str, start: int) -> bool:
    """Whether a match starts inside a word, as in a hash or an encoded image, where any prefix turns up by chance."""
    before = text[max(start - 3, 0) : start]
    if re.search(r"(?:\\[nrt]|%[0-9A-F]{2}|bot)\Z", before):
        return False
    return text[start] != "/" and before[-1:].isascii() and before[-1:].isalnum()


def _private_keys(text: str) -> Iterator[Suspect]:
    """Find private keys. A header alone does not count, since code that reads keys is full of them."""
    for header in _KEY_HEADER.finditer(text):
        if start := _KEY_START.match(text, header.end(), header.end() + 500):
            # All keys of one type begin alike, so the base must hold more than the first line.
            body = text[start.end() - 12 : start.end() + 400].partition("---")[0].replace("\\n", "\n")
            if not _STAND_IN.search(body[:40]):
                yield header.start(), "a private key", re.findall(r"[A-Za-z0-9+/]{12,}", body)


def _disguises(value: str) -> set[str]:
    raw = value.encode(errors="replace")
    forms = {with_plain_blanks(value) or value, quote(raw), quote(raw, safe=""), quote_plus(raw), raw.hex()}
    for shift in range(3):  # inside a longer text, such as "user:token", it may start at any of three offsets
        encoded = base64.b64encode(bytes(shift) + raw).decode()
        core = encoded[(shift * 4 + 2) // 3 : (shift + len(raw)) * 4 // 3]
        forms |= {core, core.replace("+", "-").replace("/", "_")}
    return forms
