"""Reasoning settings in the target model's own mode. No effort equals a budget, so each change is declared."""

from typing import get_args

from msgspec.structs import replace

from protocols.capabilities import Effort, ReasoningMode
from protocols.fit.fitting import Fitting
from protocols.formats import Format
from protocols.request import Thinking

EFFORTS: tuple[Effort, ...] = get_args(Effort)
BUDGETS: dict[Effort, int] = dict(zip(EFFORTS, (1024, 2048, 8192, 16384, 24576, 32000), strict=True))
MIN_ANTHROPIC_BUDGET = 1024
UNSET = Thinking()


def fit_thinking(fit: Fitting) -> None:
    settings, can = fit.request.settings, fit.can
    thinking = settings.thinking
    if thinking != UNSET and not (fit.native and can.reasoning is None):
        thinking = _in_mode(thinking, can.reasoning or fit.provider.usual_reasoning, fit)
    if fit.request.tools and not can.reasoning_with_tools and reasons(thinking, fit):
        fit.lose("thinking", "dropped", "in this format the model cannot both reason and call tools")
        thinking = Thinking("off")
    settings.thinking = thinking


def reasons(thinking: Thinking, fit: Fitting) -> bool:
    return thinking.switch == "on" or (thinking.switch is None and fit.can.reasons_by_default)


def _in_mode(thinking: Thinking, mode: ReasoningMode, fit: Fitting) -> Thinking:
    if mode == "none":
        if thinking.switch != "off":
            fit.lose(
                "thinking" if thinking.switch or thinking.show else "effort", "dropped", "the model does not reason"
            )
        return UNSET
    if thinking.switch in ("off", "between_tools"):
        return _turned_down(thinking, mode, fit)
    if mode == "budget" or (mode == "adaptive_or_budget" and thinking.budget):
        thinking = _as_budget(thinking, fit)
    else:
        thinking = _as_effort(thinking, mode, fit)
    if thinking.show and (
        "show" not in fit.provider.spelling or (fit.provider.format is Format.MESSAGES and not thinking.switch)
    ):
        fit.lose("show", "approximated", "reasoning is shown where the provider gives any")
    return thinking


def _turned_down(thinking: Thinking, mode: ReasoningMode, fit: Fitting) -> Thinking:
    can = fit.can
    effort = (thinking.effort and can.efforts and _nearest(thinking.effort, fit)) or None
    if thinking.switch == can.reasoning_off or (
        thinking.switch == "between_tools" and fit.native and mode == "adaptive"
    ):
        return Thinking(thinking.switch, effort if fit.provider.format is Format.MESSAGES else None)
    fit.lose("thinking", "approximated", "the model reasons as little as it can")
    if can.reasoning_off != "never":
        return Thinking(can.reasoning_off)
    return Thinking(None, can.efforts[0]) if can.efforts else Thinking("on", budget=128)


def _as_effort(thinking: Thinking, mode: ReasoningMode, fit: Fitting) -> Thinking:
    effort = thinking.effort
    if thinking.budget:
        fit.lose("thinking", "approximated", "the budget is sent as a level of effort")
        effort = effort or next((level for level in EFFORTS if BUDGETS[level] >= thinking.budget), "max")
        effort = _nearest(effort, fit, declare=bool(thinking.effort))
    elif effort:
        effort = _nearest(effort, fit)
    elif thinking.switch == "on" and mode == "effort" and not fit.can.reasons_by_default:
        fit.lose("thinking", "approximated", "reasoning is switched on with a medium effort")
        effort = _nearest("medium", fit, declare=False)
    # A level and a budget exclude each other, and such a model reasons unasked.
    return Thinking(None if mode == "level" else thinking.switch, effort, None, thinking.show)


def _as_budget(thinking: Thinking, fit: Fitting) -> Thinking:
    anthropic, can = fit.provider.format is Format.MESSAGES, fit.can
    takes_effort = anthropic and can.reasoning is not None and bool(can.efforts)
    effort = _nearest(thinking.effort, fit) if thinking.effort and takes_effort else None
    if thinking.effort and not effort and (thinking.budget or not thinking.switch):
        fit.lose("effort", "dropped", "the model takes no level of effort")
    if not thinking.switch or not (thinking.budget or thinking.effort or anthropic):
        return replace(thinking, effort=effort)
    limit = fit.request.settings.max_tokens if anthropic else None
    budget = thinking.budget or min(BUDGETS[thinking.effort or "medium"], limit * 3 // 4 if limit else 10**9)
    budget = min(max(budget, MIN_ANTHROPIC_BUDGET if anthropic else 128), can.max_reasoning_budget or 10**9)
    if limit is not None and budget >= limit:
        if limit <= MIN_ANTHROPIC_BUDGET:
            fit.lose("thinking", "dropped", "the output limit leaves no room for the model's smallest budget")
            return Thinking(effort=effort)
        budget = limit - 1
    if budget != thinking.budget:
        fit.lose("thinking", "approximated", f"sent as a budget of {budget} tokens")
    return Thinking("on", effort, budget, thinking.show)


def _nearest(effort: Effort, fit: Fitting, declare: bool = True) -> Effort | None:
    known = fit.can.efforts
    nearest = min(known, key=lambda level: abs(EFFORTS.index(level) - EFFORTS.index(effort) - 0.1), default=None)
    if nearest is None and declare:
        fit.lose("effort", "approximated", "the model reasons, and takes no level of effort")
    elif nearest != effort and declare:
        fit.lose("effort", "approximated", f"the model's nearest effort is {nearest}")
    return nearest
