import json
from decimal import Decimal

import pytest

from gateway.probe import probe
from protocols.formats import Format
from routing.models import Deployment, Provider
from tests import servers
from tests.calls import FORMATS, KEY, ask
from tests.provider import error
from tests.providers.stand_in import StandIn
from tests.replies import Answer


def probed(provider, script, format=Format.CHAT, pricing=None, **options):
    provider.script(script)
    source = Provider(name="own", base_url=f"{provider.url}/v1", formats=[format])
    [column] = probe(Deployment(provider=source, upstream_model="m", pricing=pricing or {}), **options).columns
    return column


def rows(column, verdict):
    return [row.row for row in column.rows if row.verdict == verdict]


@pytest.mark.parametrize("fault", ["", "refuses a temperature"])
def test_a_sound_provider_passes_all_eleven_rows(provider, fault):
    steps = []
    column = probed(provider, StandIn(fault), progress=lambda done, total, label: steps.append((done, total)))
    assert len(rows(column, "passed")) == 11
    proven = ("late_instructions", "forced_choice", "tools", "parallel_calls", "strict_tools", "output_schema")
    assert column.capabilities == dict.fromkeys(proven, True)
    assert steps == [(done, 11) for done in range(12)]
    assert column.requests == len(provider.received) == sum(column.states.values())


@pytest.mark.parametrize(
    ("fault", "row", "lacking"),
    [
        ("drops late instructions", "instructions", "late_instructions"),
        ("refuses tools", "tool_round_trip", "tools"),
        ("drops tools", "tool_round_trip", "tools"),
        ("drops results", "tool_round_trip", None),
        ("refuses two calls", "parallel_calls", "parallel_calls"),
        ("loses argument pieces", "streamed_arguments", None),
        ("ignores strict", "strict_tools", "strict_tools"),
        ("ignores the schema", "structured_output", "output_schema"),
        ("drops failed results", "failed_tool", None),
        ("drops earlier turns", "second_turn", None),
        ("refuses its reasoning", "reasoning_state", "replay_reasoning"),
        ("hides a cut", "stream_ends", None),
        ("breaks off a cut stream", "stream_ends", None),
        ("swallows an error", "stream_ends", None),
        ("crashes on a malformed request", "api_error", None),
    ],
)
def test_a_fault_fails_its_row_and_no_other(provider, fault, row, lacking):
    column = probed(provider, StandIn(fault))
    assert rows(column, "failed") == [row]
    assert [name for name, value in column.capabilities.items() if not value] == ([lacking] if lacking else [])


def test_a_model_that_calls_only_when_forced_is_forced(provider):
    assert rows(probed(provider, StandIn("is shy")), "inconclusive") == ["reasoning_state"]


@pytest.mark.parametrize(("habit", "level"), [("", "behaviour"), ("reports in the stream", "guarantee")])
def test_an_in_stream_error_counts_only_where_one_was_seen(provider, habit, level):
    [row] = [row for row in probed(provider, StandIn(habit)).rows if row.row == "stream_ends"]
    assert (row.verdict, row.level) == ("passed", level)


def test_a_hidden_cut_is_reported_even_where_candor_corrects_it(provider):
    assert "stream_ends" in rows(probed(provider, Answer("1, 2, 3", output=16), Format.RESPONSES), "failed")


def test_what_a_weak_model_cannot_do_is_inconclusive(provider):
    column = probed(provider, StandIn("is weak"))
    # A provider that enforces a schema or a forced choice makes even a weak model keep it.
    assert (rows(column, "passed"), rows(column, "failed")) == (["api_error"], ["structured_output"])
    assert column.capabilities == {"forced_choice": False, "output_schema": False}


@pytest.mark.parametrize("format", list(Format))
def test_usage_that_never_changes_proves_nothing_was_dropped(provider, format):
    column = probed(provider, Answer("Fine.", output=5, reasoning=0), format)
    assert rows(column, "failed") == ["structured_output", "api_error"]
    assert column.usage["input_tokens"] == 100 * len(provider.received)


def test_a_provider_that_does_not_answer_teaches_nothing(provider):
    column = probed(provider, error(401))
    assert (rows(column, "failed"), column.capabilities, len(provider.received)) == (["instructions"], {}, 1)


def test_the_cap_is_never_passed(provider):
    pricing = {"input": "10", "output": "10"}
    whole = probed(provider, StandIn(), pricing=pricing)
    capped = probed(provider, StandIn(), pricing=pricing, cap_usd=Decimal("0.06"))
    assert whole.cost_usd == (whole.usage["input_tokens"] + whole.usage["output_tokens"]) * Decimal("0.00001")
    assert 0 < capped.cost_usd <= Decimal("0.06") < whole.cost_usd
    assert any("spending cap" in row.note for row in capped.rows) and not rows(capped, "failed")


def test_a_saved_probe_sends_a_schema_where_it_holds(provider):
    chat = StandIn()
    provider.script(lambda received: chat(received) if received.protocol == "chat" else Answer("Prose."))
    formats = [FORMATS["messages"], FORMATS["chat"]]
    config = {
        "providers": [{"name": "own", "base_url": f"{provider.url}/v1", "formats": formats}],
        "models": [{"name": "small", "deployments": [{"provider": "own", "upstream_model": "m"}]}],
        "tenants": [{"name": "plum", "keys": [{"name": "main", "secret": KEY}]}],
    }
    schema = {"type": "object", "properties": {"plan": {"type": "string"}, "available": {"type": "boolean"}}}
    schema |= {"required": ["plan", "available"], "additionalProperties": False}
    with servers.serve(config) as gateway:

        def structured():
            return ask(
                gateway, "messages", "small", output_config={"format": {"type": "json_schema", "schema": schema}}
            )

        [report] = json.loads(gateway.run("probe", "small", "--json").stdout)
        assert [column["capabilities"]["output_schema"] for column in report["columns"]] == [False, True]
        assert report["columns"][1]["rows"][0]["requests"][0]["upstream_request_id"] == "upstream-1"
        assert structured().status_code == 422

        table = gateway.run("probe", "small", "--save").stdout
        assert "Saved: " in table and "p95" in table
        servers.eventually(lambda: structured().is_success)
        assert provider.last.protocol == "chat"
        about = gateway.http.get("/v1/models/small", headers={"x-api-key": KEY}).json()["candor"]
        assert about["capabilities"][formats[0]]["output_schema"] == {
            "level": "lossy",
            "source": "probe",
            "value": None,
        }
        assert "Did you mean 'small'" in gateway.run("probe", "smal").stderr
