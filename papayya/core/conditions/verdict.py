from papayya.core.conditions.base import Condition
from papayya.core.facts import Facts


class Verdict(Condition):
    name, order, wording = "verdict", 2, 'was graded "{}"'
    is_fault = open_ended = True

    @staticmethod
    def keys_of(step: Facts) -> list[str]:
        return [step.reason] if step.outcome == "degraded" else []

    def is_own_check(self) -> bool:
        return self.key.startswith("user:")
