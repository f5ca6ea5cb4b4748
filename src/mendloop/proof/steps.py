"""The steps of a shell line: which run tests, which only check style, and how to get past one that fails."""

import re

_TOKEN = re.compile(r"""'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|&&|[();\n]""", re.S)
_START = r"(?:^|(?<=[\s(/]))"
_RUNNER = re.compile(
    rf"{_START}(?:py\.?test|-m unittest|(?:manage\.py|django(?:-admin)?) test|run_?tests?\.(?:py|sh)|tests?\.py"
    r"|jest|vitest|_?mocha|ava|tape?|--test|(?:go|cargo|make|npm|pnpm|yarn|rake) (?:run )?test[\w:-]{0,40}"
    r"|ctest|rspec|prove|bats)(?=[\s)]|$)"
)
_PREFIXES = r"(?:(?:npx|pnpx|(?:pnpm|yarn|npm)(?: exec)?|cross-env|\w{1,99}=\S{0,500}|--?[\w-]{1,40}) ){0,9}"
_CHECK = re.compile(
    rf"{_PREFIXES}(?:\S{{0,99}}/)?(?:(?:es|ox|ts|style|markdown|type)lint|xo|(?:semi|ts-)?standard|prettier|biome|js[hc]int"
    r"|jscs|tsd|dtslint|attw|publint|size-limit|eclint|evalmd|flow|audit|aud|npm\S{0,20} audit|codecov|coveralls|karma"
    r"|playwright|cypress|tsc .{0,200}--noEmit|(?:nyc|c8|istanbul) (?:report|check-coverage))(?=\s|$)"
)


def split(line: str, separators: tuple[str, ...] = ("&&",)) -> list[str]:
    """Cut a line at these separators, except within quotes and parentheses."""
    parts = []
    start = 0
    depth = 0
    for token in _TOKEN.finditer(line):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] in separators and depth == 0:
            parts.append(line[start : token.start()])
            start = token.end()
    return [part.strip() for part in (*parts, line[start:]) if part.strip()]


def of_script(text: str) -> list[str]:
    """The simple commands of a script, in order."""
    return split(re.sub(r"\\\r?\n", " ", text), ("&&", ";", "\n"))


def runs_tests(step: str) -> bool:
    return bool(_RUNNER.search(step)) and not re.search(r"\binstall\b", step)


def only_checks(step: str) -> bool:
    """Whether it is a linter, a type check, an audit or something that needs a browser."""
    return bool(_CHECK.match(step))


def keep_going(line: str) -> tuple[str, int]:
    """Rewrite `a && b` so that `b` runs even if tests fail in `a`. Return it, and how many such steps it has.

    The number of each step that fails is appended to the file `failed-steps` among the reports.
    """
    parts = split(line)
    is_plain_chain = len(split(line, ("&&", ";", "\n"))) == len(parts) and not re.search(r"\|\||#|[{}]", line)
    numbers = [index for index, part in enumerate(parts) if runs_tests(part)]
    if len(numbers) < 2 or not is_plain_chain:
        return line, 0
    for number, index in enumerate(numbers, 1):
        parts[index] = f'{{ {parts[index]} || echo {number} >> "$MENDLOOP_REPORTS/failed-steps"; }}'
    return " && ".join([*parts, 'test ! -e "$MENDLOOP_REPORTS/failed-steps"']), len(numbers)
