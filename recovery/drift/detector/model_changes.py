"""Which models have answered a step, so as to notice one that arrives with no deploy."""

from __future__ import annotations

from dataclasses import dataclass, field

_SETTLED = 10  # answers under a version, before another model counts as a change
_AWAY = 1_000  # answers; a model that comes back sooner is one of several in use
_KEPT = 50


@dataclass
class ModelHistory:
    answers: int = 0
    models: dict[str, int] = field(default_factory=dict)  # the number of its last answer
    versions: dict[str, int] = field(default_factory=dict)  # its answers

    def replaced_by(self, model: str, version: str) -> str | None:
        """Count an answer. If its model is a new one, returns the model that answered until now."""
        self.answers += 1
        before = None
        if self.answers - self.models.get(model, -_AWAY) > _AWAY and self.versions.get(version, 0) >= _SETTLED:
            before = next(reversed(self.models))
        _put_last(self.models, model, self.answers)
        _put_last(self.versions, version, self.versions.get(version, 0) + 1)
        return before


def _put_last(names: dict[str, int], name: str, value: int) -> None:
    names.pop(name, None)
    names[name] = value
    if len(names) > _KEPT:
        del names[next(iter(names))]
