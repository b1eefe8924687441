"""The Celery application: `celery -A gateway.celery worker`, and one `celery -A gateway.celery beat`."""

import asyncio
import os
import ssl

import django
from celery import Celery
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gateway.settings")
django.setup()

from accounts.redis import DEADLINE_SECONDS  # noqa: E402  (these need Django to be set up)
from gateway.jobs import JOBS  # noqa: E402

if not settings.REDIS_URL:
    raise ImproperlyConfigured("Celery needs REDIS_URL. Without Redis, `candor serve` runs the jobs itself.")

app = Celery("candor", broker=settings.REDIS_URL)
app.conf.update(
    task_default_queue="candor",
    # A worker takes from both in turn, unless it is given one with --queues.
    task_queues={"candor": {}, "candor-responses": {"exchange": "candor-responses", "routing_key": "candor-responses"}},
    task_ignore_result=True,
    task_time_limit=600,
    # A busy worker would hold the next job back from idle ones, and for an hour if it died.
    worker_disable_prefetch=True,
    worker_hijack_root_logger=False,
    broker_connection_max_retries=None,
    # Left alone, Kombu accepts any certificate, and waits for ever on a silent connection.
    broker_use_ssl=settings.REDIS_URL.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
    broker_transport_options={"socket_timeout": DEADLINE_SECONDS, "socket_connect_timeout": DEADLINE_SECONDS},
    # Beat's memory of its last runs is not worth a file.
    beat_scheduler="celery.beat:Scheduler",
)
for job, seconds in JOBS.items():
    task = app.task(job)
    # A run that no worker took gives way to the next.
    app.conf.beat_schedule[task.name] = {"task": task.name, "schedule": seconds, "options": {"expires": seconds}}


@app.task(queue="candor-responses", time_limit=2 * 60 * 60)
def run_response(id: str) -> None:
    from gateway.responses.background import run_alone  # it imports this module to queue the task

    asyncio.run(run_alone(id))
