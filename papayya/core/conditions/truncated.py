from papayya.core.conditions.base import Condition
from papayya.core.facts import Facts


class Truncated(Condition):
    name, order, wording = "truncated", 1, "was cut off at the token limit"
    takes = ""

    @staticmethod
    def keys_of(step: Facts) -> list[str]:
        return [""] if step.stop_reason == "length" else []
