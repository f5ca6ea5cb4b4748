"""Footnotes, which both forges have and CommonMark lacks."""

import re

from markdown_it.rules_block import StateBlock

REFERENCE = re.compile(r"(?<!\\)\[\^([^\[\]\s]{1,100}+)\]")
_DEFINITION = re.compile(rf"{REFERENCE.pattern}:[ \t]*+")
_INDENT = 4


def read_footnote(state: StateBlock, line: int, end: int, only_look: bool) -> bool:
    """Parse a footnote, as a markdown-it rule. It holds the rest of its first line, and the indented blocks below."""
    margin = state.tShift[line]
    column = state.sCount[line]
    definition = _DEFINITION.match(state.src, state.bMarks[line] + margin, state.eMarks[line])
    if definition is None or state.is_code_block(line):
        return False
    if only_look:
        return True
    opening = state.push("footnote_open", "footnote", 1)
    opening.info = definition[1]
    state.blkIndent += _INDENT
    state.tShift[line] += len(definition[0])
    state.sCount[line] = state.blkIndent
    state.md.block.tokenize(state, line, end)
    state.blkIndent -= _INDENT
    state.tShift[line] = margin
    state.sCount[line] = column
    state.line = max(state.line, line + 1)
    opening.map = [line, state.line]
    state.push("footnote_close", "footnote", -1)
    return True
