"""Search by example: from one bad item to proposed conditions, each frozen as a probe."""
