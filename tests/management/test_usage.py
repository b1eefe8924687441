import csv
from datetime import UTC, datetime
from io import StringIO

import pytest

from tests.calls import ask
from tests.servers import eventually

FORMULA = '=HYPERLINK("x"),;=1'
ALL_TIME = "since=2020-01-01"


@pytest.fixture(scope="module")
def used(site, running_provider):
    """A tenant whose one key made three priced requests and one without a price."""
    running_provider.script()
    tenant = site.do("POST", "tenants", {"name": FORMULA})["id"]
    secret = site.do("POST", "keys", {"tenant": tenant, "name": "-naïve"})["secret"]
    eventually(lambda: ask(site.gateway, key=secret).is_success)
    for model in ("chat", "chat", "messages"):
        last = ask(site.gateway, model=model, key=secret)
    site.gateway.record(last, secret)
    rolled = site.gateway.run("shell", "-c", "from telemetry.rollups import roll_up; roll_up()")
    assert rolled.returncode == 0, rolled.stderr
    return f"tenant={tenant}&{ALL_TIME}"


def test_usage_is_summed_exactly(site, used):
    [row] = site.do("GET", f"usage?{used}&model=chat&by=tenant,model")
    assert (row["tenant_name"], row["requests"], row["input_tokens"], row["cost_usd"]) == (FORMULA, 3, 300, "0.000048")
    hours = site.do("GET", f"usage?{used}&span=hour&by=start")
    assert sum(hour["requests"] for hour in hours) == 4
    assert datetime.fromisoformat(hours[0]["start"]) <= datetime.now(UTC)
    assert site.do("GET", f"usage?{used}&until=2021-01-01") == []


def test_names_stay_text_in_a_spreadsheet(site, used):
    response = site.call("operator", "GET", f"usage.csv?{used}&model=chat&by=tenant,key")
    [row] = csv.DictReader(StringIO(response.content.decode("utf-8-sig")))
    assert (row["tenant_name"], row["key_name"], row["cost_usd"]) == (f"'{FORMULA}", "'-naïve", "0.000048")


def test_a_member_sees_only_their_tenants_usage(site, used):
    assert [row["tenant_name"] for row in site.do("GET", f"usage?{ALL_TIME}", role="outsider")] == ["fig"]
    assert site.do("GET", f"usage?{used}", role="outsider") == []
    assert len(site.call("outsider", "GET", f"usage.csv?{ALL_TIME}").text.splitlines()) == 2


@pytest.mark.parametrize("question", ["since=2020-01-01T10:00", "span=hour&until=2020-01-01T10:30", "by=colour"])
def test_a_question_that_the_roll_ups_cannot_answer_exactly_is_refused(site, question):
    assert site.call("operator", "GET", f"usage?{question}").status_code == 400
