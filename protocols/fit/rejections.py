"""Fields that a provider rejects or ignores. They are declared in the fitting, and left out of the written body."""

from protocols.fit.fitting import Fitting
from protocols.fit.thinking import UNSET
from protocols.wire import Json, encode, without

REASON = "the provider does not take this field"


def declare_rejections(fit: Fitting) -> None:
    rejected, request, spelling = fit.can.rejected_fields, fit.request, fit.provider.spelling
    for setting, field in spelling.items():
        if field.partition(".")[0] in rejected and getattr(request.settings, setting, None) not in (None, UNSET):
            fit.lose(setting, "dropped", REASON)
    if not fit.native:
        return
    if request.candidates > 1 and spelling.get("candidates") in rejected:
        fit.lose("candidates", "dropped", REASON, "breaking")
    # The reader has already told the harmless from the minor and the breaking.
    for loss in request.losses:
        if loss.field in rejected or loss.field.partition(".")[0].removesuffix("[]") in rejected:
            fit.losses.add(loss.field, "dropped", REASON, loss.severity)


def written(fit: Fitting) -> Json:
    """The body that the provider gets."""
    body, rejected = fit.provider.write_request(fit.request, fit.target), fit.can.rejected_fields
    return _without_fields(body, rejected) if rejected else body


def encoded(fit: Fitting) -> bytes:
    fit.body = fit.body or encode(written(fit))
    return fit.body


def _without_fields(body: Json, rejected: tuple[str, ...]) -> Json:
    body = without(body, *rejected)
    for holder, _, name in (field.partition("[].") for field in rejected):
        if name and type(body.get(holder)) is list:
            body[holder] = [without(item, name) for item in body[holder]]
    return body
