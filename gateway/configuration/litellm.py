"""A LiteLLM proxy's configuration as Candor's. Each setting is taken out as it is carried; what remains is listed."""

import re
from decimal import Decimal, InvalidOperation
from typing import Any

from accounts.money import plain
from protocols.formats import Format
from routing.presets import PRESETS

Settings = dict[str, Any]

PRESET_NAMES = {
    "bedrock_mantle": "bedrock-mantle",
    "fireworks_ai": "fireworks",
    "hosted_vllm": "vllm",
    "lm_studio": "lmstudio",
    "ollama_chat": "ollama",
    "together_ai": "together",
    "vertex_ai": "vertex",
}
BARE_NAMES = {r"gpt-|o\d|text-embedding-": "openai", r"claude-": "anthropic"}
BASE_PATHS = {"azure": "/openai/v1", "ollama": "/v1"}  # what LiteLLM's api_base lacks
PROVIDER = {"api_key": "api_key", "aws_region_name": "region", "vertex_location": "region", "vertex_project": "project"}
DEPLOYMENT = {"weight": "weight", "order": "priority", "timeout": "read_timeout"}
LIMITS = {"rpm": "requests_per_minute", "tpm": "tokens_per_minute", "max_parallel_requests": "concurrent_requests"}
PRICES = {
    "input_cost_per_token": "input",
    "output_cost_per_token": "output",
    "cache_read_input_token_cost": "cache_read",
    "cache_creation_input_token_cost": "cache_write",
}


class Import:
    """Raises TypeError where the file has not LiteLLM's shape."""

    def __init__(self, document: Any) -> None:
        self.left: list[str] = []
        self._providers: dict[str, Settings] = {}
        self._models: dict[str, Settings] = {}
        document = _mapping(_with_variables(document), "the file")
        credentials = [_mapping(entry, "a credential") for entry in _list(document, "credential_list")]
        self._credentials = {str(c.get("credential_name")): c.get("credential_values") for c in credentials}
        if "model_list" not in document:
            raise TypeError("it has no model_list")
        for index, entry in enumerate(_list(document, "model_list")):
            self._entry(_mapping(entry, f"model_list[{index}]"), f"model_list[{index}]")
        for name in ("router_settings", "litellm_settings", "general_settings"):
            settings = _mapping(document.pop(name, None), name)
            self._routing(settings, name)
            self._leave(settings, f"{name}.")
        self._leave(document, "")

    @property
    def configuration(self) -> Settings:
        for model in self._models.values():
            last = max((d["priority"] for d in model["deployments"] if type(d.get("priority")) is int), default=None)
            for deployment in model["deployments"] if last is not None else ():
                deployment.setdefault("priority", (last or 0) + 1)  # one without an order comes after those with one
        providers = [{"name": name} | settings for name, settings in self._providers.items()]
        return {"providers": providers, "models": list(self._models.values())}

    def _entry(self, entry: Settings, place: str) -> None:
        name = str(entry.pop("model_name", ""))
        place = f"{place} ({name})"
        given = _mapping(entry.pop("litellm_params", None), f"{place}.litellm_params")
        credential = self._credentials.get(str(given.get("litellm_credential_name")))
        if credential:
            del given["litellm_credential_name"]
        settings = entry | _mapping(entry.pop("model_info", None), place) | _mapping(credential, place) | given
        settings.pop("model_info", None)
        preset, upstream = _split(str(settings.pop("model", "")), settings.pop("custom_llm_provider", None))
        if "*" in upstream:
            return self.left.append(f"{place}: a wildcard. Add its models by name.")
        if preset not in PRESETS or not upstream:
            return self.left.append(f"{place}: Candor has no preset for its provider. Add it by its base URL.")
        if not re.fullmatch(r"[!-~]+", name):
            return self.left.append(f"{place}: a model's name must be ASCII, with no spaces.")
        provider = self._provider(preset, upstream.startswith("responses/"), settings, place)
        deployment = {"provider": provider, "upstream_model": re.sub(r"^(responses|converse|invoke)/", "", upstream)}
        model = self._models.setdefault(name, {"name": name, "deployments": []})
        if any(deployment.items() <= other.items() for other in model["deployments"]):
            return self.left.append(f"{place}: the same deployment twice. Give the first a higher weight.")
        pricing = {rate: _per_million(cost, place) for rate, cost in _take(settings, PRICES).items()}
        groups = {"limits": _take(settings, LIMITS), "pricing": pricing}
        model["deployments"].append(deployment | _take(settings, DEPLOYMENT) | {k: v for k, v in groups.items() if v})
        self._leave(settings, f"{place}: ")

    def _provider(self, preset: str, responses: bool, settings: Settings, place: str) -> str:
        """Entries with the same address and key share one."""
        provider: Settings = {"preset": preset}
        if (base := str(settings.pop("api_base", None) or "").rstrip("/")) and base != PRESETS[preset].base_url:
            path = BASE_PATHS.get(preset, "")
            provider["base_url"] = base.removesuffix(path) + path
            if preset == "openai":  # at another address, this only names the protocol
                provider = {"base_url": base, "formats": [str(Format.RESPONSES if responses else Format.CHAT)]}
            if not settings.get("api_key"):
                self.left.append(f"{place}: no api_key. If it needs one, add it: none comes from the environment.")
        provider |= _take(settings, PROVIDER)
        for name, known in self._providers.items():
            if known == provider:
                return name
        stem = provider.get("preset", "compatible")
        name = f"{stem}-{len(self._providers) + 1}" if stem in self._providers else stem
        self._providers[name] = provider
        return str(name)

    def _routing(self, settings: Settings, place: str) -> None:
        for alias, target in _mapping(settings.pop("model_group_alias", None), "model_group_alias").items():
            self._link(target.get("model") if isinstance(target, dict) else target, "aliases", str(alias), place)
        rules = {k: v for rule in _list(settings, "fallbacks") for k, v in _mapping(rule, "a fallback").items()}
        defaults = _list(rules, "*") or _list(settings, "default_fallbacks")
        rules = {name: defaults for name, model in self._models.items() if "fallbacks" not in model} | rules
        for name in list(rules):
            for fallback in map(str, _list(rules, name)):
                if fallback not in self._models:
                    self.left.append(f"{place}: the fallback from {name} to {fallback}, which was not carried.")
                elif fallback != name:
                    self._link(name, "fallbacks", fallback, place)

    def _link(self, name: object, field: str, value: str, place: str) -> None:
        if str(name) in self._models:
            self._models[str(name)].setdefault(field, []).append(value)
        else:
            self.left.append(f"{place}: {value}, among the {field} of {name}, which was not carried.")

    def _leave(self, settings: Settings, place: str) -> None:
        self.left += [f"{place}{name}" for name in settings]  # names only: a value may be a secret


def _split(model: str, named: object) -> tuple[str, str]:
    prefix, slash, rest = model.partition("/")
    if named:
        prefix, rest = str(named), model.removeprefix(f"{named}/")
    elif not slash:
        prefix, rest = next((name for start, name in BARE_NAMES.items() if re.match(start, model)), ""), model
    return PRESET_NAMES.get(prefix, prefix), rest


def _take(settings: Settings, names: dict[str, str]) -> Settings:
    return {new: value for old, new in names.items() if (value := settings.pop(old, None)) is not None}


def _per_million(cost: object, place: str) -> str:
    try:
        return plain(Decimal(str(cost)).scaleb(6).quantize(Decimal("1e-6")))
    except InvalidOperation:
        raise TypeError(f"{place} has a price that is not a number") from None


def _with_variables(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_variables(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_variables(item) for item in value]
    return re.sub(r"^os\.environ/(\w+)$", r"${\1}", value) if isinstance(value, str) else value


def _mapping(value: Any, name: str) -> Settings:
    if not isinstance(value or {}, dict):
        raise TypeError(f"{name} must be a mapping")
    return value or {}


def _list(settings: Settings, name: str) -> list[Any]:
    value = settings.pop(name, None) or []
    if not isinstance(value, list):
        raise TypeError(f"{name} must be a list")
    return value
