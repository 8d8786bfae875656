"""The Celery app. Work is stored in the database and a message only wakes a worker, so a lost message is harmless."""

import logging
import os
import threading

from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "grading.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

logger = logging.getLogger(__name__)

PREFILL_TASK = "olygrade.prefill"
JOBS_TASK = "olygrade.jobs"
DRAW_TASK = "olygrade.draw"
SEND_WAIT_SECONDS = 0.5
_sender_slots = threading.BoundedSemaphore(4)

app = Celery("olygrade", include=["grading.tasks.worker"])
app.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_timeout": 10, "socket_connect_timeout": 10},
)
if not os.environ.get("CELERY_BROKER_URL"):  # Celery reads that variable by itself.
    _broker_directory = settings.HOME / "broker"
    _broker_directory.mkdir(parents=True, exist_ok=True)
    app.conf.broker_url = "filesystem://localhost//"
    app.conf.broker_transport_options = {
        "data_folder_in": str(_broker_directory),
        "data_folder_out": str(_broker_directory),
        "control_folder": str(_broker_directory / "control"),
        "polling_interval": 0.25,
    }


def send_prefill_task() -> None:
    _send_task(PREFILL_TASK)


def send_jobs_task() -> None:
    _send_task(JOBS_TASK)


def send_draw_task(campaign_id: int, exam_id: int, batches: list[list[str]], person_id: int) -> None:
    """Ask a worker to draw for the models in `batches`. If the message is lost, later claims draw for them."""
    _send_task(DRAW_TASK, campaign_id, exam_id, batches, person_id, timeout=0)


def _send_task(task_name: str, *arguments: object, timeout: float = SEND_WAIT_SECONDS) -> None:
    """Send `task_name` in a background thread, and wait for that for at most `timeout` seconds."""
    if _sender_slots.acquire(blocking=False):
        sender = threading.Thread(target=_publish_task, args=[task_name, arguments], daemon=True)
        sender.start()
        sender.join(timeout)


def _publish_task(task_name: str, arguments: tuple[object, ...]) -> None:
    try:
        app.send_task(task_name, arguments, ignore_result=True)
    except Exception as error:  # Each transport has its own error classes.
        logger.warning("Sending to the broker failed (%s); a worker's sweep will find the work.", type(error).__name__)
    finally:
        _sender_slots.release()
