"""The periodic jobs. Celery runs them where there is Redis, and the serving process where there is not.

A job takes no arguments, works in bounded batches, and is safe to repeat, to kill and to run twice at once.
"""

from collections.abc import Callable

from django.contrib.sessions.backends.db import SessionStore

from gateway.limits.alone import insist_on_being_alone
from routing import kept
from routing.stored import jobs, responses
from telemetry import alerts, capture, retention, review, rollups


def forget_ended_sessions() -> None:
    SessionStore.clear_expired()  # Django leaves this to a cron job


# Each with the seconds between its runs.
JOBS: dict[Callable[[], object], float] = {
    insist_on_being_alone: 10,
    rollups.roll_up: 5,
    alerts.alert_on_budgets: 15,
    retention.forget_old: 300,
    kept.forget_expired: 600,
    responses.forget_expired: 600,
    jobs.fail_the_dead: 10,
    review.review: 10,
    review.forget_orphans: 3600,
    capture.forget_expired: 600,
    forget_ended_sessions: 3600,
}
