from protocols.formats import Format
from routing.matrix import Cell, best, matrix
from routing.models import Deployment, Provider
from tests.calls import KEY


def deployed(preset, model, **fields):
    return Deployment(
        provider=Provider(preset=preset, formats=fields.pop("formats", [])), upstream_model=model, **fields
    )


def test_the_operator_outranks_the_probe_which_outranks_the_preset():
    probed = {Format.RESPONSES: {"stored_state": False, "images": True}}
    cells = matrix(deployed("openai", "gpt-5", probed=probed, capabilities={"images": False}))[Format.RESPONSES]
    assert cells["reasoning"] == Cell("supported", "preset", "effort")
    assert cells["stored_state"] == Cell("lossy", "probe")
    assert cells["images"] == Cell("unsupported", "operator")


def test_a_known_model_has_its_context_limit():
    assert matrix(deployed("openai", "gpt-4o"))[Format.CHAT]["context_tokens"] == Cell("supported", "preset", 128000)


def test_what_nobody_has_said_is_unknown():
    assert matrix(deployed("", "anything", formats=[Format.CHAT]))[Format.CHAT]["tools"] == Cell("unknown", None)


def test_a_model_offers_its_best_level_and_its_lowest_limit():
    said = [{"images": False, "context_tokens": 8000}, {"images": True, "context_tokens": 9000}]
    cells = best(matrix(deployed("openai", "x", capabilities=each))[Format.CHAT] for each in said)
    assert (cells["images"].level, cells["context_tokens"].value) == ("supported", 8000)


def test_a_key_sees_the_matrix_of_a_model(gateway):
    about = gateway.http.get("/v1/models/messages", headers={"x-api-key": KEY}).json()["candor"]
    cells = about["capabilities"]["anthropic_messages"]
    assert cells["reasoning"] == {"level": "supported", "source": "preset", "value": "budget"}
    assert cells["json_mode"]["level"] == "lossy"
    assert about["limits"]["output_tokens"] == 64000
