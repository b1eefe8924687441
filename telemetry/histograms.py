"""Latency histograms that can be added up. Bucket n holds the times up to GROWTH**n milliseconds."""

import math
from collections.abc import Mapping

GROWTH = 1.1  # so a percentile is within 5% of the truth


def bucket_of(milliseconds: float) -> str:
    return str(math.ceil(math.log(max(milliseconds, 1), GROWTH)))


def percentile(histogram: Mapping[str, int], share: float) -> float | None:
    left = share * sum(histogram.values())
    for bucket in sorted(histogram, key=int):
        left -= histogram[bucket]
        if left <= 0:
            return round(math.pow(GROWTH, int(bucket) - 0.5), 1)
    return None
