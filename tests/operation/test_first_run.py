"""`serve --demo` on an empty folder. .ci/wheel runs these against the installed wheel too."""

import json
import os
import re
import subprocess
import sys

import openai
import pytest

from tests import servers
from tests.operation.admin import first_password, log_in

CANDOR = [os.environ["INSTALLED_CANDOR"]] if "INSTALLED_CANDOR" in os.environ else [sys.executable, "manage.py"]


@pytest.fixture(scope="module")
def demo():
    away = ["env", "--chdir", "/"] if len(CANDOR) == 1 else []
    with servers.serve(command=lambda port: [*away, *CANDOR, "serve", "--demo", "--port", port]) as gateway:
        yield gateway
        assert "Traceback" not in gateway.output()


def test_the_printed_curl_gets_an_answer(demo):
    command = re.search(r"^curl .*?'$", demo.output(), re.M | re.S)[0]
    done = subprocess.run(["sh", "-c", command], env=demo.env, capture_output=True, check=True)
    assert json.loads(done.stdout)["choices"][0]["message"]["content"].endswith("You said: Hello")


@pytest.mark.parametrize("model", ["demo-chat", "demo-responses", "demo-messages", "demo-gemini"])
def test_a_tool_goes_there_and_back(demo, model):
    key = re.search(r"Key: +(\S+)", demo.output())[1]
    client = openai.OpenAI(
        base_url=f"{demo.url}/v1", api_key=key, http_client=openai.DefaultHttpxClient(trust_env=False)
    )
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object", "properties": {}}}}]
    messages = [{"role": "user", "content": "Is it raining?"}]
    asked = client.chat.completions.create(model=model, messages=messages, tools=tools).choices[0].message
    messages += [asked, {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "drizzle"}]
    answer = client.chat.completions.create(model=model, messages=messages, tools=tools).choices[0].message
    assert answer.content.endswith("The tool weather said: drizzle")


def test_the_printed_password_opens_the_admin_with_its_styles(demo):
    assert log_in(demo.http, "admin", first_password(demo)).is_redirect
    page = demo.http.get("/admin/")
    files = set(re.findall(r'"(/static/[^"]+)"', page.text))
    assert (page.status_code, any(name.endswith(".css") for name in files)) == (200, True)
    assert {demo.http.get(name).status_code for name in files} == {200}


def test_the_data_folder_is_private(demo):
    assert demo.home.stat().st_mode & 0o777 == 0o700


def test_metrics_are_closed_until_a_token_is_set(demo):
    assert {demo.http.get("/metrics", headers=h).status_code for h in ({}, {"authorization": "Bearer"})} == {401}
