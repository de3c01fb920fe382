from papayya.core.conditions.base import Condition
from papayya.core.facts import Facts


class Error(Condition):
    name, order, wording = "error", 3, "raised {}"
    is_fault = open_ended = True

    @staticmethod
    def keys_of(step: Facts) -> list[str]:
        return [step.error_type]
