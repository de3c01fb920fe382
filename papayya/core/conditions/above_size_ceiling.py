from papayya.core.conditions.base import Threshold


class AboveSizeCeiling(Threshold):
    name, order, wording = "above_size_ceiling", 8, "returned more than {:,} characters"
    measure, column, ceiling = "size", "size_ceiling", True
