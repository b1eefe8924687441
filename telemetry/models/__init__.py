from telemetry.models.records import RequestRecord

__all__ = ["RequestRecord"]
