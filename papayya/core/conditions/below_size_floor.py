from papayya.core.conditions.base import Threshold


class BelowSizeFloor(Threshold):
    name, order, wording = "below_size_floor", 7, "returned fewer than {:,} characters"
    measure, column = "size", "size_floor"
