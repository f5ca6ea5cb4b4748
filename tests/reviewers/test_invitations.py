import pytest

from mendloop.reviewers.invitations import invited


@pytest.mark.parametrize(
    "text",
    [
        "@x please review",
        "Hi @x,\n\ncould you take a look at this?",
        "Please review. @x",
        "Could @x review the parser part?",
        "@x PTAL",
        "@x would you mind reviewing?",
        "Requesting review from @x.",
        "Thanks to @y for the report. @x, can you please review? cc @z",
        "@x please review, as it does not build without you",
        "请@x帮忙审查一下",
        "@x, could you review this when you have a moment? It is “Do not crash”.",
    ],
)
def test_an_explicit_request(text):
    assert invited(text) == ["x"]


@pytest.mark.parametrize(
    "text",
    [
        "Thanks @x",
        "@x wrote this. Please review the docs first.",
        "@x thanks for the review",
        "@x please don't review yet",
        "@x no need to review this",
        "I applied @x's review, please take a look",
        "> @x please review\n\nThat was long ago.",
        "Say `@x please review` to ask.",
        "```\n@x please review\n```",
        "<!-- @x please review -->",
        "Please review, mail a@x.org",
        "@x will review it",
        pytest.param("can @x" + "!" * 60_000, id="a long run of punctuation"),
    ],
)
def test_a_passing_mention(text):
    assert invited(text) == []
