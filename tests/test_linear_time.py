"""Text from outside must not stall or crash what reads it.

Small inputs only pick the suspects. The verdict is that one ends on an input for which quadratic time is minutes.
"""

import re
import signal
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

import mendloop
from mendloop.fix import prose, pull_template
from mendloop.forges import marks, text
from mendloop.forges.model import RepoRef
from mendloop.kernel import scan, toml
from mendloop.kernel.effect import Content
from mendloop.proof import excerpt, junit, obstacles
from mendloop.proof.languages.python import requirements
from mendloop.proof.languages.python import syntax as python
from mendloop.proof.languages.rust import syntax as rust
from mendloop.proof.languages.source import without_comments
from mendloop.proof.results import SetupError
from mendloop.reviewers import invitations, maintainer_files, owners
from tests.support import patterns

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that can interrupt a pattern")

PACKAGE = Path(mendloop.__file__).parent
HUGE = 1_000_000
# Patterns that read only what the operator typed or git itself wrote, by file and by how they begin.
NOT_OUTSIDE_TEXT = {
    "agents/program.py": (r"\d+(\.",),
    "cli/goal_support.py": ("/.*#", "://|@"),
    "git/push.py": ("^@@ -",),
}


class StalledError(BaseException):
    pass


@contextmanager
def hang_guard(seconds=60):
    """It counts this process's own time, so a busy machine does not trip it."""

    def stalled(*_):
        raise StalledError

    before = signal.signal(signal.SIGVTALRM, stalled)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def cost(read, beginning, part, size):
    given = f"{beginning}{part * (size // len(part))}\0"
    with hang_guard():
        start = time.perf_counter()
        read(given)
        return time.perf_counter() - start


def grows_fast(read, beginning, part):
    small = cost(read, beginning, part, 4000)
    return small > 0.0003 and cost(read, beginning, part, 16_000) > 8 * small


def stalls(read, beginning, part):
    try:
        if all(grows_fast(read, beginning, part) for _ in range(3)):
            cost(read, beginning, part, HUGE)
    except StalledError:
        return True
    return False


def overflows(read, given):
    try:
        with hang_guard():
            read(f"{given}\0")
    except RecursionError:
        return True
    return False


def uses():
    for file in sorted(PACKAGE.rglob("*.py")):
        source, name = file.read_text(encoding="utf-8"), file.relative_to(PACKAGE)
        if re.search(r"^ *import re$", source, re.MULTILINE) and "probes" not in name.parts:
            exempt = NOT_OUTSIDE_TEXT.get(name.as_posix(), ())
            for use in patterns.in_module(".".join(("mendloop", *name.with_suffix("").parts)), source):
                if not use.source.startswith(exempt):
                    yield name, use


@pytest.mark.parametrize("samples", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_no_pattern_in_the_source_can_be_stalled(samples):
    found = list(uses())
    assert len(found) > 300
    for name, use in found:
        for attack in patterns.attacks(use, samples):
            assert not stalls(use.run, *attack), f"{name}: {use.source} on {attack}"


@pytest.mark.parametrize("source", [r"(?m)^\s*--- FAIL", r"\S*@", r"/\*.*?\*/", r"x(?:\s*a:[\w\s]*;?)*'"])
def test_the_attacks_stall_a_bad_pattern(source):
    use = patterns.Use(re.compile(source), is_anchored=False)
    with pytest.raises(StalledError), hang_guard(0.2):
        for beginning, part in patterns.attacks(use, 10):
            use.run(beginning + part * (100_000 // len(part)))


def test_a_style_that_nearly_matches_is_read():
    with hang_guard():
        assert text.visible('<p style="' + "text-align:  " * 25 + '!">Seen') == "<p>Seen"


def test_a_log_of_blank_lines_is_read():
    with hang_guard():
        assert excerpt.around_failure("a" + "\n" * 600_000 + "end", 100) == "\n" * 97 + "end"


@pytest.mark.parametrize(("dialect", "pattern"), [("gitea", "(a*)*b"), ("github", "*a" * 30 + "b")])
def test_a_code_owners_pattern_cannot_stall(dialect, pattern):
    rules = owners.parse(f"{pattern} @owner", dialect)
    with hang_guard():
        assert (len(rules.of("a" * 200)), len(rules.of("a" * 200 + "b"))) == (0, 1)


def read_toml(given):
    with pytest.raises(ValueError):
        toml.loads(given)


MARKDOWN = [
    *("<", "<a ", "<a b='", "<!--", "<?", "<svg>", "<video><div>", "</p>", "<script <", "<p style='color:", "[", "]("),
    *("![", "[a](", "[a](b '", "[a]: b\n", "[a]: b '\n", "[a]:\n", "[^a]: ", "[^a]\n", "[[a|", "`", "`a``", "\\", "$"),
    *("> ", "> a\nb\n", "- ", "-\n ", "|", "|a\n|-\n", "a\n", "\n", " ", "# {a=", "&#", "@", "fix ", "http://", "*a "),
    *("```\n", "---\n", "/a", "\u200d", "<div>\n"),
]
LOGS = ["\n", " ", "a", "sh: ", 'File "', "(", "environ ", "\x1b[", "a.py:", "No module named "]
CODE = ["/*", "/* ", '"\\', "'\\", " ", "(", "]", "mod a {", "r#", "a+", "-", "a.", "def a():\n '>>>'\n", "if a:\n "]
READERS = {
    "visible": (text.hides_words, MARKDOWN),
    "inert": (text.inert, MARKDOWN),
    "title": (lambda given: prose.title(given, "", 1), ["@", "fix ", "<", "[", "/a", " "]),
    "record": (prose.fit_to_store, ["/a", "/", "\\", "a", "~/"]),
    "template": (lambda given: pull_template.fill(given, []), ["\n", "# a\n", "# what", "fix", "---\n"]),
    "closes": (partial(marks.closes, repo=RepoRef("gitea", "http://h", "a", "b")), ["fix a", "fix http://", " "]),
    "scan": (
        lambda given: scan.scan([Content("a", given)]),
        [
            "password=",
            "密码：*",
            "eyJ=",
            "_eyJ",
            "://a:",
            "a@a.",
            "*/tmp/a",
            "BEGIN PRIVATE KEY-----",
            "aws",
            "Bearer ",
        ],
    ),
    "excerpt": (partial(excerpt.around_failure, limit=100), LOGS),
    "obstacle": (lambda given: (obstacles.remedy(given), obstacles.lacks_new_code(given)), LOGS),
    "rust": (lambda given: (without_comments(given), rust.with_tests_of(given, given)), CODE),
    "python": (lambda given: (python.normalized(given[:-1]), python.with_doctests_of(*[given[:-1]] * 2)), CODE),
    "requirement": (lambda given: requirements.project_name(f"a;{given}"[:999]), ["(", "os_name=='a' or "]),
    "toml": (read_toml, ["a.", "a=[", "a={b=", '"a".', "[a."]),
    "codeowners": (lambda given: owners.parse(given, "github"), ["[", "\\", "a @", "#"]),
    "maintainers": (lambda given: maintainer_files.parse("MAINTAINERS", given, ()), ["M: a\n", "a", "\n", "<a@"]),
    "invitation": (invitations.invited, ["@a ", "`", "please ", " "]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", READERS)
def test_no_reader_can_be_stalled(name):
    read, parts = READERS[name]
    assert [part for part in parts if stalls(read, "", part)] == []


@pytest.mark.parametrize("name", READERS)
def test_no_reader_overflows_the_stack(name):
    read, parts = READERS[name]
    assert [part for part in parts if overflows(read, part * 1100)] == []


def test_deep_code_and_reports_are_read():
    chain = "a = " + "b + " * 2000
    assert python.normalized(f"{chain}1") == python.normalized(f"{chain}1  # why")
    assert python.normalized(f"{chain}1") != python.normalized(f"{chain}0x{'f' * 9000}")
    modules = "mod a {" * 1500 + "}" * 1500
    assert rust.with_tests_of(modules, modules) == modules


def test_a_report_of_nested_suites_is_refused(tmp_path):
    (tmp_path / "a.xml").write_text("<testsuites>" + "<testsuite>" * 5000 + "</testsuite>" * 5000 + "</testsuites>")
    with pytest.raises(SetupError, match="cannot be read whole"):
        junit.read(tmp_path, {})
