from papayya.core.conditions.base import Condition, FieldCondition
from papayya.core.paths import ABSENT, BLANK


class FieldBlank(FieldCondition):
    name, order, wording = "field_blank", 5, 'gave no value for "{}"'
    states = (ABSENT, BLANK)

    def covers(self, other: Condition) -> bool:
        return isinstance(other, FieldCondition) and other.key.startswith((f"{self.key}.", f"{self.key}[]"))
