from papayya.core.conditions.base import Threshold


class BelowCountFloor(Threshold):
    name, order, wording = "below_count_floor", 9, "returned fewer than {:,} elements"
    measure, column, explains = "count", "count_floor", "size"
