from papayya.core.conditions.base import Condition, FieldCondition
from papayya.core.conditions.field_blank import FieldBlank
from papayya.core.paths import ABSENT


class FieldMissing(FieldCondition):
    name, order, wording = "field_missing", 6, 'left out "{}"'
    states = (ABSENT,)

    def wider(self) -> Condition:
        return FieldBlank(self.key)
