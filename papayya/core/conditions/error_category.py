from papayya.core.conditions.base import Condition
from papayya.core.facts import Facts


class ErrorCategory(Condition):
    name, order, wording = "error_category", 4, "raised a {} error"
    is_fault = True

    @staticmethod
    def keys_of(step: Facts) -> list[str]:
        return [step.error_category]
