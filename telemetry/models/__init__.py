from telemetry.models.alerts import BudgetAlert
from telemetry.models.records import RequestRecord
from telemetry.models.review import Capture, Mark, MarkCount
from telemetry.models.rollups import Rollup

__all__ = ["BudgetAlert", "Capture", "Mark", "MarkCount", "RequestRecord", "Rollup"]
