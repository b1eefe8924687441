"""The admin in Chromium, from an empty installation on."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests import servers
from tests.admin.stories import called, result, tools, user
from tests.calls import FORMATS, PROVIDER_KEY, ask
from tests.operation.admin import first_password
from tests.provider import Raw, as_json, error
from tests.replies import Answer, chat_chunk, sse
from tests.servers import eventually

expect.set_options(timeout=30_000)
MODEL = "small'$(one)"  # needs quoting in every set-up
MARKUP = "<img src=x id=injected>"


@pytest.fixture(scope="module")
def gateway():
    with servers.serve() as gateway:
        yield gateway
        assert "Traceback" not in gateway.output()


@pytest.fixture(scope="module")
def page(browser, gateway):
    page = browser.new_page(base_url=gateway.url, permissions=["clipboard-read"])
    problems = []
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(gateway.url) or problems.append(request.url))
    page.on(
        "response", lambda answer: "/static/" in answer.url and answer.status >= 400 and problems.append(answer.url)
    )
    page.goto("/admin/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(first_password(gateway))
    page.get_by_role("button", name="Log in").click()
    yield page
    assert problems == []


def save(page):
    page.get_by_role("button", name="Save", exact=True).click()


@pytest.fixture(scope="module")
def served(page, running_provider):
    """The first step: a provider from a preset, tested, with a model imported."""
    running_provider.script(error(401, "Wrong key"), as_json({"data": [{"id": MODEL}, {"id": "large"}]}))
    page.locator("#first-steps").get_by_role("link", name="Add a provider").click()
    page.get_by_role("link", name="groq").click()
    page.get_by_label("Base URL").fill(f"{running_provider.url}/v1")
    page.get_by_label("API key").fill(PROVIDER_KEY)
    page.get_by_label("Chat Completions").check()
    save(page)
    expect(page.locator("#connection")).to_contain_text(re.compile("test failed.*Wrong key", re.S))
    page.reload()
    expect(page.locator("#connection")).to_contain_text("lists 2 models")
    assert running_provider.last.headers["authorization"] == f"Bearer {PROVIDER_KEY}"
    page.get_by_label("Narrow the list").fill("SMA")
    expect(page.get_by_label("large")).to_be_hidden()
    page.get_by_label(MODEL).check()
    page.get_by_role("button", name="Import").click()
    expect(page.locator("#result_list")).to_contain_text(f"groq/{MODEL}")
    eventually(lambda: page.goto("/admin/") and page.locator(".steps .done").count())


@pytest.fixture(scope="module")
def key(page, gateway, served):
    """The second step. Returns the secret as the button copied it, and the set-ups by their IDs."""
    page.get_by_role("link", name="Make a tenant and its key").click()
    page.get_by_label("Name").fill("plum")
    save(page)
    expect(page.get_by_text("Now give it a key")).to_be_visible()
    page.get_by_label("Name").fill("laptop")
    save(page)
    page.locator("[data-copy=secret]").click()
    secret = page.evaluate("navigator.clipboard.readText()")
    eventually(lambda: gateway.http.get("/v1/models", headers={"x-api-key": secret}).is_success)
    return secret, {block.get_attribute("id"): block.text_content() for block in page.locator("#setups pre").all()}


def look_up(page, text):
    page.keyboard.press("Control+k")
    page.keyboard.insert_text(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_a_pasted_id_leads_to_the_cause(page, gateway, provider, key):
    secret, _ = key
    assert ask(gateway, model=MODEL, key=secret).json()["choices"][0]["message"]["content"] == "Fine."
    broken = ask(gateway, model=MODEL, key=secret, messages=[user("Weather?"), called("call_1"), result("call_2")])
    gateway.record(broken, secret)
    page.goto("/admin/accounts/apikey/1/change/")
    assert secret not in page.content()
    look_up(page, broken.headers["x-request-id"])
    verdict = page.locator("#verdict")
    expect(verdict.get_by_role("heading")).to_have_text("A tool result matches no call")
    for words in ("Fault: client", "call_2", "Send each call back with the ID that it came with"):
        expect(verdict).to_contain_text(words)
    expect(page.locator("#calls tr", has_text="call_2")).to_contain_text("no call")


@pytest.mark.parametrize("client", ["curl", "openai-sdk", "anthropic-sdk", "google-sdk"])
def test_a_set_up_runs_as_it_is_shown(provider, key, client, tmp_path):
    provider.script(Answer("Set up well."))
    command = ["sh" if client == "curl" else sys.executable, "-c", key[1][client]]
    done = subprocess.run(command, env=servers.environment(tmp_path), capture_output=True, text=True, timeout=90)
    assert "Set up well." in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("agent", "program"),
    [("claude-code", "claude"), ("codex", "codex"), ("gemini-cli", "gemini"), ("opencode", "opencode")],
)
def test_an_agents_set_up_hands_it_the_address_key_and_model(gateway, key, agent, program, tmp_path):
    secret, setups = key
    stand_in = f'{program}() {{ printf "%s\\n" "$@"; env; cat "${{OPENCODE_CONFIG:-/dev/null}}"; }}\n'
    given = subprocess.check_output(
        ["bash", "-c", stand_in + setups[agent]], env=servers.environment(tmp_path), text=True
    )
    assert f"{MODEL}\n" in given and f"_KEY={secret}\n" in given and gateway.url in given


@pytest.mark.parametrize("format", FORMATS.values())
@pytest.mark.parametrize("stream", [True, False])
def test_the_playground_answers_in_each_format_and_links_to_the_record(page, gateway, provider, key, format, stream):
    provider.script(Answer(f"Hei {MARKUP}", thought="Norwegian, then."))
    page.goto("/admin/playground/")
    page.locator("[name=format]").select_option(format)
    page.get_by_label("Stream", exact=True).set_checked(stream)
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#record")).to_be_visible()
    expect(page.locator("#answer")).to_have_text(f"Hei {MARKUP}")
    record = gateway.record(page.locator("#record").get_attribute("href").split("/")[-2], key[0])
    assert (record["client_format"], record["stream"], record["state"]) == (format, stream, "completed")


def test_the_playground_streams_and_stopping_it_ends_the_providers_call(page, provider, key):
    provider.script(Raw([sse([chat_chunk({"content": "The start"})]), 120]))
    page.goto("/admin/playground/")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#answer")).to_have_text("The start")
    page.get_by_role("button", name="Stop").click()
    eventually(lambda: provider.last.hung_up)
    page.get_by_role("link", name="Open its record").click()
    expect(page.locator("#verdict")).to_contain_text("The client left")


def test_the_playground_shows_a_refusal(page, key):
    page.goto("/admin/playground/")
    page.locator("[name=body]").fill("{not json")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#status")).to_have_text("400")
    expect(page.locator("#answer")).to_contain_text("cannot be read as JSON")


def test_the_dashboard_draws_the_requests_that_were_made(page, gateway, provider, key):
    ask(gateway, model=MODEL, key=key[0])
    drawn = "Object.values(Chart.instances).map(chart => chart.data.datasets[0].data.reduce((a, b) => a + b, 0))"

    def sums():
        page.goto("/admin/")
        return (found := page.evaluate(drawn)) and found[0] and found

    requests, *others = eventually(sums)
    assert len(others) == 5
    expect(page.locator("#requests .big")).to_have_text(str(requests))


def test_the_probe_reports_and_an_override_changes_routing(page, gateway, provider, key):
    provider.script(error(400, MARKUP))
    page.goto("/admin/capabilities/")
    page.get_by_role("link", name=f"groq/{MODEL}").click()
    page.get_by_role("button", name="Run the probe").click()
    expect(page.locator("#report tr")).to_have_count(12)
    expect(page.locator("#report")).to_contain_text(MARKUP)

    provider.script()
    for choice, status in (("Not supported", 400), ("No override", 200)):
        page.get_by_label("Tools", exact=True).select_option(label=choice)
        page.get_by_role("button", name="Save the overrides").click()
        expect(page.locator("#capabilities tr", has_text="operator")).to_have_count(int(status == 400))
        eventually(lambda status=status: ask(gateway, model=MODEL, key=key[0], tools=tools()).status_code == status)


def test_no_page_is_wider_than_a_phone(page, gateway, provider, key):
    response = ask(gateway, model=MODEL, key=key[0], tools=tools("a_long_name" * 5), unknown_field_with_a_long_name=1)
    page.set_viewport_size({"width": 360, "height": 700})
    for path in (
        "",
        "requests/",
        f"requests/{gateway.record(response, key[0])['id']}/",
        "playground/",
        "capabilities/1/",
    ):
        page.goto(f"/admin/{path}")
        expect(page.locator("#finder")).to_be_visible()
        eventually(lambda: page.evaluate("document.documentElement.scrollWidth") == 360, 5)
