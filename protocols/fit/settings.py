"""Limits, sampling and the switches that steer tool use."""

from protocols.call_ids import digest
from protocols.failure import invalid
from protocols.fit.fitting import Fitting
from protocols.fit.rejections import declare_rejections
from protocols.fit.thinking import reasons
from protocols.formats import Format
from protocols.request import Choice

PLAIN = (
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "verbosity",
    "user",
    "cache_key",
)
SAMPLING = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty")
# Messages requires a limit. These are for a client that set none: on a known model, and on an unknown one.
USUAL_LIMIT, CAUTIOUS_LIMIT = 32000, 8192
MAX_LABEL_LENGTH = 64
MAX_STOP_SEQUENCES, MAX_STOP_LENGTH = 100, 1000


def fit_limit(fit: Fitting) -> None:
    settings, most = fit.request.settings, fit.can.max_output_tokens
    if settings.max_tokens is None:
        if fit.provider.format is Format.MESSAGES and not fit.native:
            settings.max_tokens = min(most, USUAL_LIMIT) if most else CAUTIOUS_LIMIT
        return
    least = fit.provider.min_output_tokens if not fit.native or fit.can.reasoning else 0
    limit = min(max(settings.max_tokens, least), most or settings.max_tokens + least)
    if limit != settings.max_tokens:
        fit.lose("max_tokens", "approximated", f"the model's nearest limit is {limit}")
        settings.max_tokens = limit


def fit_settings(fit: Fitting) -> None:
    if not fit.native:
        _fit_to_protocol(fit)
    _fit_sampling(fit)
    _fit_stop(fit)
    _fit_tool_use(fit)
    if fit.can.rejected_fields:
        declare_rejections(fit)
    if fit.request.candidates > 1 and not fit.native:
        fit.lose("candidates", "dropped", "a translated request gets one answer", "breaking")
    elif fit.request.candidates > 1 and (fit.promises.output or fit.promises.arguments or fit.promises.stop):
        fit.lose("candidates", "approximated", "only the first answer is checked")


def _fit_to_protocol(fit: Fitting) -> None:
    settings = fit.request.settings
    for name in PLAIN:
        if getattr(settings, name) is not None and name not in fit.provider.spelling:
            _drop(name, "the provider's protocol has no such field", fit)
    if settings.verbosity and fit.can.reasoning != "effort":
        _drop("verbosity", "the model takes no verbosity", fit)
    if settings.user and len(settings.user) > MAX_LABEL_LENGTH:
        fit.lose("user", "approximated", "a long user ID is sent as its hash")
        settings.user = digest(settings.user, MAX_LABEL_LENGTH)
    if settings.temperature and settings.temperature > fit.provider.max_temperature:
        fit.lose("temperature", "approximated", f"the provider's highest is {fit.provider.max_temperature}")
        settings.temperature = fit.provider.max_temperature


def _fit_sampling(fit: Fitting) -> None:
    settings, can = fit.request.settings, fit.can
    unknown_model = fit.native and can.reasoning is None
    if can.sampling == "never" or (can.sampling != "always" and not unknown_model and reasons(settings.thinking, fit)):
        for name in SAMPLING:
            if getattr(settings, name) is not None:
                _drop(
                    name, "the model takes no sampling settings" + " while it reasons" * (can.sampling != "never"), fit
                )
    elif not can.temperature_with_top_p and None not in (settings.temperature, settings.top_p):
        _drop("top_p", "the model takes a temperature or top_p, not both", fit)


def _fit_stop(fit: Fitting) -> None:
    stop = fit.request.settings.stop
    if not stop:
        return
    if len(stop) > MAX_STOP_SEQUENCES or max(map(len, stop)) > MAX_STOP_LENGTH:
        raise invalid(
            fit.client.spelling["stop"], f"takes at most {MAX_STOP_SEQUENCES} of {MAX_STOP_LENGTH} characters"
        )
    # Anthropic refuses a stop sequence that is only white space.
    refused = len(stop) > fit.provider.max_stop_sequences or (
        fit.provider.format is Format.MESSAGES and not all(map(str.strip, stop))
    )
    if not fit.can.stop or (refused and not fit.native):
        fit.lose("stop", "emulated", "Candor ends the text at the first stop sequence")
        fit.promises.stop, fit.request.settings.stop = [text for text in stop if text], None


def _fit_tool_use(fit: Fitting) -> None:
    settings = fit.request.settings
    fit.promises.one_call = settings.parallel is False
    if not fit.can.parallel_switch:
        if settings.parallel is False:
            fit.lose("parallel", "emulated", "calls after the first are left out")
        settings.parallel = None
    choice = settings.choice
    with_budget = fit.provider.format is Format.MESSAGES and settings.thinking.budget and fit.can.reasoning
    if choice and choice.mode == "required" and (not fit.can.forced_choice or with_budget):
        fit.lose("choice", "emulated", "asked for in an instruction; Candor checks the reply")
        fit.instruct(f"You must now call {' or '.join(choice.names) or 'one of your tools'}.")
        fit.promises.call_among, settings.choice = choice.names, Choice("auto")


def _drop(name: str, reason: str, fit: Fitting) -> None:
    fit.lose(name, "dropped", reason)
    setattr(fit.request.settings, name, None)
