"""The origins from which columns of dates and clock times are counted.

An origin is an ISO day, from which days count; or midnight, as `0:00:00` from which seconds
count, or as `0:00` from which minutes do.
"""

IN_SECONDS, IN_MINUTES = "0:00:00", "0:00"
SECONDS = {"second": 1, "minute": 60, "day": 86400}  # in each unit


def unit_of(origin: str) -> str:
    return {IN_SECONDS: "second", IN_MINUTES: "minute"}.get(origin, "day")
