from telemetry.models.alerts import BudgetAlert
from telemetry.models.records import RequestRecord
from telemetry.models.rollups import Rollup

__all__ = ["BudgetAlert", "RequestRecord", "Rollup"]
