"""What is made of a server's reply."""

import pytest

from reconcile.controller.calls import Reply


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"message": "port is\\n invalid\\u001b"}', "port is invalid"),
        (b"<html>bad gateway</html>", "<html>bad gateway</html>"),
        (b'{"message": [1]}', "[1]"),
        (b"", "HTTP 502"),
        (b"[" * 5000, "[" * 1000),
    ],
    ids=["a message", "a proxy's page", "no text", "nothing", "too deep"],
)
def test_its_words_are_one_short_line(body, words):
    assert Reply(502, body).words == words
