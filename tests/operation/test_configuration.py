"""`apply`, `export` and `import`, as commands inside this process."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from io import StringIO

import pytest
import yaml
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from accounts.models import ApiKey, AuditEntry, Tenant
from accounts.models.keys import digest_of
from gateway.configuration import applying
from routing.models import Deployment, Model, Provider
from tests.operation.pages import example
from tests.servers import ROOT

SAMPLE = example("configuration.md", "yaml", "tenants:")
SECRET = "made-up-secret-of-the-ci-key"
KINDS = (Deployment, Model, Provider, ApiKey, Tenant)
# Every setting, away from its default
EVERYTHING = """
providers:
  - {name: p, preset: vertex, base_url: "http://127.0.0.1:9", region: eu, project: x, formats: [anthropic_messages],
     dedicated_to: "null", allowed_fields: [store]}
models:
  - name: m
    aliases: ["*"]
    fallbacks: [m]
    accepted_request_formats: [openai_responses]
    lifecycle: deprecated
    successor: m
    deployments:
      - {provider: p, upstream_model: "1.10", priority: -1, weight: 2, disabled: true, connect_timeout: 1.5,
         read_timeout: 9, retry_after_timeout: true, capabilities: {images: false, context_tokens: 8000},
         limits: {requests_per_minute: 1, tokens_per_minute: 2, concurrent_requests: 3},
         pricing: {input: 0.000001, output: 2, tiers: [{above_input_tokens: 5, input: 3}]}}
tenants:
  - name: "null"
    disabled: true
    allow_storage: false
    capture_bodies: true
    limits: &limits
      {requests_per_minute: 1, tokens_per_minute: 2, concurrent_requests: 3, budget_usd: 0, budget_period: day}
    keys:
      - {name: "$${HOME} naïve", models: [m], loss_policy: strict, owner: "no", tags: ["1"], disabled: true,
         expires_at: "2030-01-31T18:00+01:00", limits: *limits}
"""


@pytest.fixture
def run(db, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", "made-up-local-key")
    monkeypatch.setenv("PLUM_CI_KEY", SECRET)

    def run(command, text=None, *flags):
        path, output, run.errors = tmp_path / "file.yaml", StringIO(), StringIO()
        path.write_bytes(text.encode() if isinstance(text, str) else text or b"")
        call_command(*command.split(), *[path][: text is not None], *flags, stdout=output, stderr=run.errors)
        return output.getvalue()

    return run


def settings_of(kind):
    fields = [field for field in kind._meta.fields if field.editable and not field.primary_key]
    return [{field: str(getattr(row, field.name)) for field in fields} for row in kind.objects.all()]


def test_the_manuals_example_applies_once(run):
    assert "added API key ci" in run("apply", SAMPLE)
    key = ApiKey.objects.get()
    assert (key.secret_sha256, key.requests_per_minute, key.tenant.budget_usd) == (digest_of(SECRET), 60, 500)
    assert Provider.objects.get(name="local").api_key == "made-up-local-key"
    entries = AuditEntry.objects.count()
    assert run("apply", SAMPLE) == "Nothing to change.\n"
    assert AuditEntry.objects.count() == entries


def test_the_manual_names_every_setting():
    page = (ROOT / "docs" / "configuration.md").read_text()
    names = (*applying.PROVIDER, *applying.MODEL, *applying.DEPLOYMENT, *applying.TENANT, *applying.KEY)
    assert [name for name in names if f"`{name}`" not in page] == []


def test_an_export_rebuilds_every_field(run):
    run("apply", EVERYTHING)
    before, exported = [settings_of(kind) for kind in KINDS], run("export")
    assert [field.name for [row] in before for field, value in row.items() if value == str(field.get_default())] == []
    assert ApiKey.objects.get().name == "${HOME} naïve"
    assert run("apply", exported, "--prune") == run("apply", EVERYTHING) == "Nothing to change.\n"
    digest = ApiKey.objects.get().secret_sha256
    for kind in KINDS:
        kind.objects.all().delete()
    run("apply", exported)
    assert ApiKey.objects.get().secret_sha256 == digest
    assert [settings_of(kind) for kind in KINDS] == before


def test_any_name_survives_an_export(run):
    key = Tenant.objects.create(name="plum").keys.create(name="any", secret_sha256="0" * 64)
    pieces = st.sampled_from(
        ["$", "${HOME}", "{", "}", "~", "null", ": ", "#", "\n", "'", "é", "\x85", "0", "<<", "\x1b"]
    )

    @given(st.lists(pieces, min_size=1, max_size=4).map("".join).map(str.strip).filter(bool))
    def check(name):
        ApiKey.objects.filter(pk=key.pk).update(name=name, tags=[name])
        assert run("apply", run("export")) == "Nothing to change.\n"

    check()


def test_an_export_holds_no_secret_and_no_revoked_key(run):
    run("apply", SAMPLE)
    assert not re.search(f"made-up|{Provider.objects.get(name='local').encrypted_key[:8]}", run("export"))
    ApiKey.objects.get().revoke()
    assert digest_of(SECRET) not in run("export")


def test_only_what_is_named_changes(run):
    run("apply", SAMPLE)
    run("apply", "tenants: [{name: plum, keys: [{name: ci, models: null, expires_at: 2030-01-31}]}]")
    key = ApiKey.objects.get()
    assert (key.models, key.requests_per_minute, key.expires_at) == ([], 60, datetime(2030, 1, 31, tzinfo=UTC))
    assert Model.objects.count() == 2


def test_null_takes_away_all_limits(run):
    run("apply", SAMPLE)
    run("apply", "tenants: [{name: plum, limits: null}]")
    assert Tenant.objects.get().budget_usd is None


def test_a_dry_run_and_a_failure_change_nothing(run):
    assert "added model coder" in run("apply", SAMPLE, "--dry-run")
    with pytest.raises(CommandError):
        run("apply", SAMPLE.replace("[small]", "[absent]"))
    assert not Tenant.objects.exists()
    assert not AuditEntry.objects.exists()


def test_pruning_revokes_for_good(run):
    run("apply", SAMPLE)
    run("apply", "tenants: [{name: fig}]", "--prune")
    assert not Provider.objects.exists()
    assert "stays revoked" in run("apply", SAMPLE)
    with pytest.raises(CommandError, match="secret"):
        run("apply", SAMPLE.replace("name: ci", "name: other"))
    assert ApiKey.objects.get().status == "revoked"


def test_an_empty_file_prunes_nothing(run):
    run("apply", SAMPLE)
    with pytest.raises(CommandError, match="names nothing"):
        run("apply", "# left empty by a failed export\n", "--prune")


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("500", '"500"').replace("60}", "'60'}"),
        SAMPLE.replace("tenants:", "Tenants:").replace("month", "Month").replace("false", "No"),
        SAMPLE.replace("base_url", "base-url").replace("[small]", "small"),
    ],
    ids=["mark", "utf-16", "crlf", "quoted", "case", "loose"],
)
def test_a_file_means_the_same_however_it_was_saved(run, saved):
    run("apply", saved)
    assert run("apply", SAMPLE) == "Nothing to change.\n"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("fallbacks:", "falbacks:", "Did you mean fallbacks?"),
        ("requests_per_minute", "request_per_minute", "Did you mean requests_per_minute?"),
        ("images", "image", "Did you mean images?"),
        ("    aliases", "\taliases", "tab"),
        ("LOCAL_KEY", "UNSET_KEY", "UNSET_KEY is not set"),
        ("[small]", "[large]", "no model named 'large'"),
        ("provider: local", "provider: remote", "no provider named 'remote'"),
        ("provider: local", "provider: LOCAL", "Did you mean 'local'?"),
        ("providers:", "```yaml\nproviders:", "Markdown"),
        ("qwen", '"\\ud800"', "cannot be stored"),
        ("upstream_model: qwen", "read_timeout: nan\n        upstream_model: qwen", "86400 seconds"),
        ("60}", "many}", "integer"),
        ("500", "-5", "budget_usd"),
        ("input: 0.2", "input: cheap", "input"),
        ("${PLUM_CI_KEY}", "short", "16 or more"),
        ("http://127.0.0.1:8080/v1", "127.0.0.1:8080", "an address such as"),
        ("8080/v1", "8080/v1/v1", "/v1"),
        ("8080/v1", "8080/v1/chat/completions", "/chat/completions"),
        ("preset: anthropic", "api_key: ${LOCAL_KEY}", "quotes"),
        ("period: month", "period: monthly", "Choose from day, week, month, total."),
        ("preset: anthropic", "preset: claude", "anthropic, "),
        ("name: small", "name: coder", "given twice"),
    ],
)
def test_a_mistake_is_reported_at_its_line(run, old, new, said):
    line = SAMPLE[: SAMPLE.index(old)].count("\n") + 1
    with pytest.raises(CommandError, match=f"line {line}: .*{re.escape(said)}"):
        run("apply", SAMPLE.replace(old, new, 1))


def test_any_value_anywhere_is_applied_or_explained(run):
    spots = [found.span(1) for found in re.finditer(r'\w: ("[^"]*"|\[[^\[\]{]*\]|[\w.-]+)', EVERYTHING)]
    odd = [
        "null",
        "[]",
        "{}",
        "[[a]]",
        "[{a: b}]",
        "{a: [b]}",
        "''",
        "1e999",
        "nan",
        "9" * 30,
        '"\\0"',
        '"\\ud800"',
        "[~]",
    ]

    @given(st.sampled_from(spots), st.sampled_from(odd))
    def check(spot, value):
        try:
            run("apply", EVERYTHING[: spot[0]] + value + EVERYTHING[spot[1] :], "--dry-run")
        except CommandError as error:
            assert re.search(r"line \d+: ", str(error))

    check()


def test_key_create_prints_a_secret_that_is_stored_as_its_hash(run):
    secret = run("key create --tenant plum --name ci --model coder --loss-policy strict").strip()
    key = ApiKey.objects.get(secret_sha256=digest_of(secret))
    assert (key.tenant.name, key.models, key.loss_policy) == ("plum", ["coder"], "strict")
    with pytest.raises(CommandError, match="already exists"):
        run("key create --tenant plum --name ci")


LITELLM = """
model_list:
  - model_name: big
    litellm_params: {model: anthropic/claude-sonnet-4-5, api_key: os.environ/LOCAL_KEY, order: 1, rpm: 60}
  - model_name: big
    litellm_params: {model: bedrock/converse/eu.anthropic.claude, aws_region_name: eu-west-1,
                     aws_secret_access_key: hush}
  - model_name: small
    litellm_params: {model: openai/org/qwen, litellm_credential_name: own, input_cost_per_token: 2e-7, temperature: 0}
    model_info: {output_cost_per_token: 0.0000008}
  - model_name: azure
    litellm_params: {model: azure/mine, api_base: "https://x.openai.azure.com/", api_key: os.environ/LOCAL_KEY}
  - {model_name: bare, litellm_params: {model: gpt-5}}
  - {model_name: "*", litellm_params: {model: "openai/*"}}
  - {model_name: odd, litellm_params: {model: sagemaker/x}}
credential_list:
  - {credential_name: own, credential_values: {api_base: "http://127.0.0.1:8080/v1", api_key: os.environ/LOCAL_KEY}}
router_settings:
  model_group_alias: {gpt-4: big, mini: {model: small, hidden: true}}
  fallbacks: [{big: [small, odd]}]
litellm_settings: {default_fallbacks: [bare], drop_params: true}
general_settings: {master_key: hush}
"""


def test_a_litellm_file_is_carried_over(run):
    printed = run("import litellm", LITELLM)
    left = run.errors.getvalue()
    assert "made-up" not in printed
    run("apply", printed)
    big, small = Model.objects.get(name="big"), Model.objects.get(name="small")
    assert (big.aliases, big.fallbacks, small.aliases, small.fallbacks) == (["gpt-4"], ["small"], ["mini"], ["bare"])
    first, second = big.deployments.all()
    assert (first.provider.stored_key, first.requests_per_minute, first.priority) == ("made-up-local-key", 60, 1)
    assert (second.provider.region, second.upstream_model, second.priority) == ("eu-west-1", "eu.anthropic.claude", 2)
    local = small.deployments.get()
    assert (local.provider.address, local.upstream_model) == ("http://127.0.0.1:8080/v1", "org/qwen")
    assert {name: Decimal(rate) for name, rate in local.pricing.items()} == {
        "input": Decimal("0.2"),
        "output": Decimal("0.8"),
    }
    assert Provider.objects.get(preset="azure").address == "https://x.openai.azure.com/openai/v1"

    named = ("aws_secret_access_key", "temperature", "wildcard", "(odd)", "big to odd", "drop_params", "master_key")
    assert [name for name in named if name not in left] == []
    assert (len(left.splitlines()), "hush" in left + printed) == (len(named), False)


def test_an_address_in_a_variable_may_end_in_a_slash(run, monkeypatch):
    monkeypatch.setenv("AZURE_API_BASE", "https://x.openai.azure.com/")
    run("apply", run("import litellm", LITELLM.replace('"https://x.openai.azure.com/"', "os.environ/AZURE_API_BASE")))
    assert Provider.objects.get(preset="azure").address == "https://x.openai.azure.com/openai/v1"


@pytest.mark.parametrize(
    "text", ["", "[1]", "model_list: 3", "model_list: [a]", "a: &a [*a]", "a: [", b"\xff", yaml.dump(SAMPLE)]
)
def test_another_kind_of_file_is_refused(run, text):
    with pytest.raises(CommandError, match=r"file\.yaml"):
        run("import litellm", text)


@pytest.mark.parametrize(
    ("first", "moved"),
    [
        ("preset: vllm", "base_url: 'http://127.0.0.1:9/v1'"),
        ("preset: vllm", "preset: ollama"),
        ("preset: azure, project: ours", "project: theirs"),
        ("preset: bedrock, region: us-east-1", "region: eu-west-1"),
    ],
)
def test_a_stored_key_does_not_follow_its_provider_to_another_address(run, first, moved):
    run("apply", f"providers: [{{name: p, api_key: made-up-key, {first}}}]")
    address = Provider.objects.get().address
    run("apply", f"providers: [{{name: p, allowed_fields: [store], {first}}}]")
    with pytest.raises(CommandError, match="give the key again"):
        run("apply", f"providers: [{{name: p, {moved}}}]")
    assert (Provider.objects.get().address, Provider.objects.get().stored_key) == (address, "made-up-key")
    run("apply", f"providers: [{{name: p, api_key: made-up-key, {moved}}}]")
    assert Provider.objects.get().address != address
    run("apply", f"providers: [{{name: p, base_url: '', api_key: '', {first}}}]")
    assert (Provider.objects.get().address, Provider.objects.get().stored_key) == (address, "")


def test_adding_a_provider_again_for_another_resource_leaves_its_key_behind(run, monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_API_KEY", raising=False)
    run("apply", "providers: [{name: azure, preset: azure, project: ours, api_key: made-up-key}]")
    run("provider add azure --project theirs")  # this preset lists no models, so nothing is called
    assert Provider.objects.get(project="theirs").stored_key == ""


@pytest.mark.parametrize(
    ("path", "kind", "cure"),
    [
        ("", "formats: openai_chat_completions", "end it in /v1"),
        ("/api/", "formats: openai_responses", "end it in /api/v1"),
        ("", "preset: groq", "end it in /openai/v1"),
        ("/v1beta/openai/v1", "formats: openai_chat_completions", "leave out the last /v1"),
        ("/v1", "formats: openai_chat_completions", None),
        ("/v1beta/openai", "formats: openai_chat_completions", None),
        ("", "formats: anthropic_messages", None),
        ("/v1", "formats: gemini_generate_content", None),
    ],
)
def test_a_base_url_with_a_version_too_few_or_too_many_is_pointed_out(run, path, kind, cure):
    file = f"providers: [{{name: p, base_url: 'http://127.0.0.1:9{path}', {kind}}}]"
    added, *notes = run("apply", file).splitlines()
    assert (added, [note.rpartition("fail, ")[2] for note in notes]) == ("added provider p", [cure] if cure else [])
    assert run("apply", file) == "Nothing to change.\n"
