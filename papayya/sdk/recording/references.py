"""Private inputs: the record holds a reference, and whoever runs the item again loads the input where it lives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from papayya.core import values
from papayya.core.errors import Refused
from papayya.core.validation import check_reference
from papayya.sdk.notices import say_once
from papayya.sdk.recording import failures
from papayya.sdk.recording.binding import Arguments
from papayya.sdk.recording.finishing import resolved

NO_LOADER = "input_ref needs load_input= on the agent: a function that takes the reference and returns the input."


class References:
    def __init__(self, agent: str, refer: Any, load: Any) -> None:
        if not callable(load):
            raise Refused(NO_LOADER)
        if refer is not None and not callable(refer):
            raise Refused(
                "On @papayya.agent, input_ref must be a function. To pass a value, use agent.run(input_ref=…)."
            )
        self._agent = agent
        self._refer: Callable[..., Any] | None = refer
        self._load: Callable[[Any], Any] = load

    def recorded(self, given: Any, arguments: Arguments) -> Any:
        """The reference for a call, as JSON; or None, and then the item has neither input nor reference."""
        try:
            if given is None and self._refer:
                given = self._refer(*arguments[0], **arguments[1])
            reference, loss = values.encode(given)
            check_reference(reference)
            problem = "it has no input_ref" if given is None else loss and "its input_ref is not plain data"
        except Refused:
            problem = "its input_ref is too long"
        except Exception as error:
            problem = f"its input_ref function raised {type(error).__name__}"
        if problem:
            say_once(f'An item of "{self._agent}" cannot be verified or re-driven: {problem}.')
        return None if problem else reference

    def load(self, reference: Any) -> Any:
        return resolved(self._load(reference))

    def load_again(self, reference: Any) -> Any:
        """For `verify` and executors, where an input that is gone must not be run as None."""
        try:
            value = self.load(reference)
        except Exception as error:
            described = failures.describe(error)
            raise Refused(f"load_input raised {described['type']}: {described['message']}") from error
        if value is None:
            raise Refused("load_input returned None for this item's reference, so there is no input to run.")
        return value
