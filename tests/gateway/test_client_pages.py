"""The examples of the pages for clients, run as they are written."""

import subprocess
import sys

import pytest
import yaml

from tests import servers
from tests.calls import KEY, ask, configuration
from tests.operation.pages import example, examples
from tests.sdks import openai_client


@pytest.fixture(scope="module")
def documented(running_provider):
    written = example("clients.md", "yaml", "aliases").replace("http://127.0.0.1:8080", running_provider.url)
    with servers.serve(configuration(running_provider.url) | yaml.safe_load(written)) as gateway:
        yield gateway


def test_the_sdk_examples_get_their_answers(documented, provider, tmp_path):
    env = servers.environment(tmp_path, CANDOR_URL=documented.url, CANDOR_KEY=KEY)
    script = "\n".join(examples("clients.md", "python"))
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines() == ["Fine.", "Fine.", "coder lost nothing", "Fine.", "Fine."], done.stderr


@pytest.mark.parametrize(
    ("asked", "served"),
    [
        ("claude-opus-5-6", "coder"),
        ("claude-haiku-4-5", "quick"),
        ("gpt-5.5", "coder"),
        ("gemini-3.1-pro-preview-customtools", "coder"),
        ("gemini-3.5-flash-lite", "quick"),
    ],
)
def test_the_aliases_catch_the_agents_fixed_names(documented, provider, asked, served):
    assert ask(documented, model=asked).headers["x-candor-model"] == served


def test_the_examples_of_stored_responses_run(documented, provider, capsys):
    with openai_client(documented) as client:
        for script in examples("responses.md", "python"):
            exec(script, {"client": client})
    printed = ["Fine.", "['developer', 'user', 'assistant']", "Fine.", "completed", "response.completed"]
    assert capsys.readouterr().out.splitlines() == printed
