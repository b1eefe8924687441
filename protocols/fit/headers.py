"""Headers pass by allow-list, and only on a native route. A beta flag goes with its fields or not at all."""

from collections.abc import Mapping, Set

from protocols.fit.fitting import Fitting
from protocols.wire import without

BETAS = "anthropic-beta"
# The fields that exist only under a flag, by the start of the flag's name.
BETA_FIELDS = {
    "context-management": ("context_management",),
    "compact": ("compaction",),
    "mcp-client": ("mcp_servers",),
    "fast-mode": ("speed",),
    "cache-diagnos": ("diagnostics",),
}
NEEDED = ("mcp_servers", "compaction")  # the answer depends on these


def fit_headers(fit: Fitting, given: Mapping[str, str], rejected_betas: Set[str]) -> None:
    if not fit.native:
        if BETAS in given:
            fit.losses.add(BETAS, "dropped", "the provider's protocol has no beta flags")
        return
    fit.headers = {name: given[name] for name in fit.provider.passed_headers if name in given and given[name].isascii()}
    known = fit.can.betas
    if BETAS not in fit.headers or (known is None and not rejected_betas):
        return
    kept = []
    for flag in flags_of(fit.headers.pop(BETAS)):
        if flag not in rejected_betas and (known is None or flag.startswith(known)):
            kept.append(flag)
        else:
            _drop(flag, fit)
    if kept:
        fit.headers[BETAS] = ",".join(kept)


def flags_of(header: str) -> list[str]:
    return [flag.strip() for flag in header.split(",") if flag.strip()]


def _drop(flag: str, fit: Fitting) -> None:
    reason = f"the provider does not know the beta {flag[:80]}"
    fit.losses.add(BETAS, "dropped", reason)
    for name in (name for start, names in BETA_FIELDS.items() if flag.startswith(start) for name in names):
        if name in fit.request.body:
            fit.request.body = without(fit.request.body, name)
            fit.losses.add(name, "dropped", reason, "breaking" if name in NEEDED else "minor")
