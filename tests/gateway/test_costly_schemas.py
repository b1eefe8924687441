import json

import pytest

from chaos.schemas import COSTLY_TO_CHECK, COSTLY_TO_COMPILE, SOUND
from protocols.validation import TOO_COSTLY
from tests.calls import ask, error_code
from tests.protocols.harness import output, tools
from tests.replies import Answer


def outcome(gateway, provider, schema, answer):
    provider.script(Answer(json.dumps(answer)))
    response = ask(gateway, **output("chat", schema))
    return (
        200 if response.is_success else (response.status_code, error_code(response.json()), TOO_COSTLY in response.text)
    )


@pytest.mark.parametrize("name", COSTLY_TO_COMPILE)
def test_a_schema_that_is_costly_to_compile_is_refused_before_any_call(gateway, provider, name):
    assert outcome(gateway, provider, COSTLY_TO_COMPILE[name], 1) == (400, "invalid_request", True)
    assert provider.received == []


@pytest.mark.parametrize("name", COSTLY_TO_CHECK)
def test_an_answer_that_is_costly_to_check_fails_and_the_next_is_checked(gateway, provider, name):
    assert outcome(gateway, provider, *COSTLY_TO_CHECK[name]) == (422, "schema_too_costly", True)
    assert outcome(gateway, provider, {"type": "string"}, 1) == (422, "schema_violation", False)


@pytest.mark.parametrize("name", SOUND)
def test_a_large_or_recursive_schema_is_served(gateway, provider, name):
    assert outcome(gateway, provider, *SOUND[name]) == 200


def test_the_allowance_is_for_a_whole_request(gateway, provider):
    def strict(count, schema):
        return [tools("chat", f"t{n}", schema=schema(n), strict=True)["tools"][0] for n in range(count)]

    assert ask(gateway, tools=strict(2000, lambda n: {"properties": {f"p{n}": {"type": "string"}}})).is_success
    assert TOO_COSTLY in ask(gateway, tools=strict(500, lambda n: {"pattern": rf"\p{{L}}{{20}}{n}"})).text


@pytest.mark.parametrize(
    ("schema", "said"),
    [({"properties": {"a": {"type": "private"}}}, "at /properties/a/type"), ({"$ref": "#/private"}, "a reference")],
)
def test_a_wrong_schema_is_placed_and_not_quoted(gateway, provider, schema, said):
    message = ask(gateway, **output("chat", schema)).json()["error"]["message"]
    assert said in message
    assert "private" not in message
