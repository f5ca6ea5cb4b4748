import json

import jsonschema
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.agents import results
from mendloop.fix.results import BY_ROLE
from tests.support.agent_turns import Note, Result

notes = st.builds(Note, st.text(), st.integers(0, 9999))
answers = st.builds(
    Result, st.sampled_from(["pass", "fail"]), st.text(), st.lists(notes, max_size=3).map(tuple), st.none() | notes
)


def schemas_in(node):
    yield node
    inner = [
        *node.get("properties", {}).values(),
        *node.get("anyOf", ()),
        *([node["items"]] if "items" in node else ()),
    ]
    for each in inner:
        yield from schemas_in(each)


@given(answers, st.text(), st.sampled_from(["{}", "```json\n{}\n```\n", "Result: {}  "]), st.sampled_from([None, 2]))
def test_the_result_is_found_after_any_prose(result, prose, frame, indent):
    text = json.dumps(msgspec.to_builtins(result), indent=indent)
    assert results.parse(f"{prose}\n{frame.format(text)}", Result) == result


@given(answers, st.booleans())
def test_what_we_accept_fits_the_schema_that_we_give(result, strict):
    jsonschema.Draft7Validator(results.schema(Result, strict)).validate(json.loads(msgspec.json.encode(result)))


@pytest.mark.parametrize(
    "text",
    ["", "pass", '{"verdict": "pass"} or not', '{"verdict": 1}', '{"a":' * 10**5, '{"verdict": "pass"', "\udcff"],
    ids=range(7),
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError):
        results.parse(text, Result)


def test_a_quoted_result_does_not_stand_in_for_a_broken_one():
    with pytest.raises(ValueError, match="verdict"):
        results.parse('The issue says: {"verdict": "pass"}\n{"verdict": "no"}', Result)


@pytest.mark.parametrize("result", [Result, *BY_ROLE.values()])
def test_the_strict_dialect_is_closed_and_complete(result):
    schema = results.schema(result, strict=True)
    assert list(schema["properties"]) == list(result.__struct_fields__)
    for node in schemas_in(schema):
        assert not {"$ref", "default"} & set(node) and {"type", "anyOf"} & set(node)
        if node.get("type") == "object":
            assert (node["required"], node["additionalProperties"]) == (list(node["properties"]), False)
