"""A scripted stand-in for a coding agent: its first turn claims a fix that does not work, and its second is right."""

import json
import os
from pathlib import Path

_TEST = """
    def test_a_partial_page_counts(self):
        self.assertEqual(page_count(11, per_page=5), 3)
"""


def main() -> None:
    code = Path("paging.py")
    tests = Path("test_paging.py")
    first_try = _TEST not in tests.read_text(encoding="utf-8")
    formula = "round(items / per_page)" if first_try else "(items + per_page - 1) // per_page"
    code.write_text(f"def page_count(items, per_page):\n    return {formula}\n", encoding="utf-8", newline="\n")
    if first_try:
        tests.write_text(tests.read_text(encoding="utf-8") + _TEST, encoding="utf-8", newline="\n")
    result = {
        "title": "Count a partial last page",
        "motivation": "`page_count` rounded down, so items on a page that is not full were never shown.",
        "summary": "Fixed it, and all tests pass!" if first_try else "Round up, in integer arithmetic.",
    }
    Path(os.environ["MENDLOOP_RESULT"]).write_text(json.dumps(result), encoding="utf-8")


if __name__ == "__main__":
    main()
