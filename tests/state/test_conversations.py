import openai
import pytest

from tests.calls import KEY, PROTOCOLS
from tests.provider import as_json, error
from tests.replies import REPLIES, Answer

HISTORY = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": "The old question."},
    {"type": "function_call", "call_id": "a", "name": "weather", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "a", "output": "The old result."},
    {"role": "assistant", "content": "The old answer."},
]
NEW = {"role": "user", "content": "The new question."}


@pytest.mark.parametrize("model", PROTOCOLS)
def test_a_conversation_gathers_its_turns(client, provider, model):
    conversation = client.conversations.create(items=[{"role": "user", "content": "Zero"}], metadata={"a": "b"})
    client.responses.create(model=model, input="One", conversation=conversation.id)
    response = client.responses.create(model=model, input="Two", conversation={"id": conversation.id})
    assert response.conversation.id == conversation.id
    assert all(word in provider.last.raw for word in (b"Zero", b"One", b"Fine.", b"Two"))
    items = client.conversations.items.list(conversation.id, order="asc", limit=2)
    assert [item.content[0].text for item in items] == ["Zero", "One", "Fine.", "Two", "Fine."]


def test_a_conversation_and_its_items_can_be_changed_and_deleted(client):
    conversations, items = client.conversations, client.conversations.items
    id = conversations.create().id
    assert conversations.update(id, metadata={"a": "b"}) == conversations.retrieve(id)
    assert conversations.retrieve(id).metadata == {"a": "b"}
    first, second = items.create(id, items=HISTORY[:2]).data
    assert items.retrieve(first.id, conversation_id=id) == first
    items.delete(first.id, conversation_id=id)
    assert list(items.list(id)) == [second]
    with pytest.raises(openai.BadRequestError, match=r"items\[0\].role"):
        items.create(id, items=[{"role": "robot", "content": "Hi"}])
    assert conversations.delete(id).deleted
    with pytest.raises(openai.NotFoundError):
        conversations.retrieve(id)


@pytest.mark.parametrize("model", PROTOCOLS)
def test_compaction_is_a_sealed_summary_that_is_declared_and_billed(site, client, provider, model):
    provider.script(Answer("The summary."))
    raw = client.responses.with_raw_response.compact(model=model, input=HISTORY)
    compacted = raw.parse()
    assert b"The old result." in provider.last.raw
    assert raw.headers["x-candor-losses"] == "input[].compaction_trigger=emulated"
    assert [item.type for item in compacted.output] == ["message", "compaction"]
    assert "summary" not in compacted.output[1].encrypted_content
    assert compacted.usage.output_tokens == site.record(raw, KEY)["usage"]["output_tokens"] == 30
    client.responses.create(model="gemini", input=[*compacted.to_dict(warnings=False)["output"], NEW])
    assert (b"The summary." in provider.last.raw, b"Be brief." in provider.last.raw, b"old" in provider.last.raw) == (
        True,
        True,
        False,
    )


def test_a_trigger_compacts_a_chain(client, provider):
    first = client.responses.create(model="messages", input=HISTORY[:2])
    provider.script(Answer("The summary."))
    with client.responses.stream(
        model="messages", input=[{"type": "compaction_trigger"}], previous_response_id=first.id
    ) as events:
        second = events.get_final_response()
    assert [item.type for item in second.output] == ["compaction"]
    client.responses.create(model="messages", input=[NEW], previous_response_id=second.id)
    assert (b"The summary." in provider.last.raw, b"old" in provider.last.raw) == (True, False)


def test_a_providers_own_compaction_is_used_and_goes_to_no_other(client, provider):
    item = {"type": "compaction", "id": "cmp_up", "encrypted_content": "the-providers-own"}
    provider.script(as_json(REPLIES["responses"](Answer())[0] | {"output": [item]}), Answer("Fine."))
    compacted = client.responses.compact(model="held", input=HISTORY)
    assert provider.last.body["input"][-1] == {"type": "compaction_trigger"}
    client.responses.create(model="held", input=[*compacted.to_dict(warnings=False)["output"], NEW])
    assert provider.last.body["input"][-2]["encrypted_content"] == "the-providers-own"
    with pytest.raises(openai.BadRequestError, match="only the model that compacted"):
        client.responses.create(model="chat", input=[*compacted.to_dict(warnings=False)["output"], NEW])


@pytest.mark.parametrize("model", PROTOCOLS)
@pytest.mark.parametrize("opt_in", [{"truncation": "auto"}, {"context_management": [{"type": "compaction"}]}])
def test_an_overflow_is_compacted_and_retried_only_for_a_request_that_opts_in(client, provider, model, opt_in):
    def small_model(received):
        if len(received.raw) > 4000:
            return error(400, "prompt is too long")
        return Answer("The summary." if b"transcript" in received.raw else "The new answer.")

    provider.script(small_model)
    long = [*HISTORY, {"role": "user", "content": "filler " * 800}, {"role": "assistant", "content": "Yes."}, NEW]
    with pytest.raises(openai.BadRequestError, match="prompt is too long"):
        client.responses.create(model=model, input=long)
    raw = client.responses.with_raw_response.create(model=model, input=long, **opt_in)
    assert (raw.parse().output_text, raw.headers["x-candor-losses"]) == (
        "The new answer.",
        f"{next(iter(opt_in))}=emulated",
    )
    assert all(text in provider.last.raw for text in (b"Be brief.", b"The summary.", b"The new question."))
