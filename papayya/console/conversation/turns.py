"""A record as one conversation. Every request repeats the turns before it, and each is told once."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from papayya.console.conversation.messages import Turn, call_of, parsed, read_answer, read_reply, read_request
from papayya.core.providers.common import mapping
from papayya.core.record import Record, Step, holder, is_model_call, last_step
from papayya.core.values import plain

_SPEAKING = re.compile(r"(?:^|[\W_])(?:respond|reply|chat|assistant|turn)(?:$|[\W_])", re.IGNORECASE)
_WAITING = 50  # of the latest calls, among which a result looks for its own


@dataclass
class Conversation:
    turns: list[Turn]
    tells_input: bool  # the item's whole input is among the turns
    tells_output: bool


def conversation_of(record: Record) -> Conversation | None:
    """None for an item that is no conversation, such as a pipeline whose steps only pass data on."""
    given = plain(record.get("input"))
    steps = record["steps"][:-1] if last_step(record) else record["steps"]
    thread, speaking = _Thread(), _speaking_labels(steps, given)
    opening = read_request(given)
    if not any(read_request(plain(step.get("input"))) for step in steps if is_model_call(step)):
        thread.hear(opening, None)  # otherwise the requests tell it, after their instructions
    for position, step in enumerate(steps):
        thread.take(position, step, step["label"] in speaking)
    tells_output = bool(last_step(record)) and thread.close(record["steps"], ending=bool(opening))
    if not thread.is_talk:
        return None
    whole = isinstance(given, list) or (isinstance(given, dict) and len(given) == 1)
    told = opening if opening and whole else [Turn("user", given)]
    return Conversation(thread.turns, all(turn.key in thread.places for turn in told), tells_output)


def _speaking_labels(steps: list[Step], given: Any) -> set[str]:
    """Of steps that are not model calls, those that answer a person: by their name, or as they keep answering."""
    counts = Counter(step["label"] for step in steps)
    return {
        step["label"]
        for step in steps
        if isinstance(step.get("output"), str)
        and isinstance(said := parsed(_only(step.get("input"))), str)
        and (_SPEAKING.search(step["label"]) or (said == given and counts[step["label"]] > 1))
    }


def _only(arguments: Any) -> Any:
    return next(iter(arguments.values())) if isinstance(arguments, dict) and len(arguments) == 1 else arguments


def _is_a_bare_request(given: Any) -> bool:
    """A provider's request whose one message is given as text."""
    return "model" in mapping(given) and bool(read_request(given, to_a_model=True))


def _error(step: Step) -> str:
    return f"{error['type']}: {error.get('message', '')}" if (error := step.get("error")) else ""


class _Thread:
    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.places: dict[tuple[str, str, str], list[int]] = defaultdict(list)  # in `turns`, by key
        self.calls: list[Turn] = []
        self.is_talk = False
        self.answered_by = ""  # the label of the step that has just answered, unless it failed

    def add(self, turn: Turn, position: int | None) -> None:
        turn.steps += [] if position is None else [position]
        self.places[turn.key].append(len(self.turns))
        self.turns.append(turn)
        self.calls += [turn] if turn.kind == "call" else []

    def latest(self, kind: str) -> Turn | None:
        return next((turn for turn in reversed(self.turns) if turn.kind == kind), None)

    def _take_back_steps(self) -> list[Turn]:
        taken = []
        while self.turns and self.turns[-1].kind == "step":
            taken.append(self.turns.pop())
        return taken[::-1]

    def take(self, position: int, step: Step, speaks: bool) -> None:
        given, output, is_call = plain(step.get("input")), plain(step.get("output")), is_model_call(step)
        history = read_request(given)
        self.is_talk |= bool(history) or speaks
        if not is_call and self._answers_a_call(position, step, given, output):
            return
        # A step that answers a person is recorded after the tools that it used, and the person spoke before those.
        used = self._take_back_steps() if speaks and not is_call else []
        self.hear(history or read_request(given, to_a_model=is_call or speaks), position, step["label"])
        self.turns += used
        replies = read_reply(output) if is_call or history else []
        if is_call or speaks:
            answer = plain(step.get("llm", {}).get("answer", output))
            for turn in replies or read_answer(answer):
                turn.error = _error(step)
                self.add(turn, position)
                self.is_talk |= turn.kind == "call" or (isinstance(answer, str) and _is_a_bare_request(given))
        elif history and (said := replies or read_request(output) or (isinstance(output, str) and read_answer(output))):
            self._repeat_or_add(said, position)
        elif not step.get("llm", {}).get("wrapper") or "error" in step:
            results = [parsed(output)] if "output" in step else []
            self.add(
                Turn("step", None if history else parsed(given), step["label"], "", results, _error(step)), position
            )
        elif self.turns:  # it passed on the turn before, and its grade is shown there
            self.turns[-1].steps.append(position)
        self.answered_by = "" if "error" in step else step["label"]

    def hear(self, history: list[Turn], position: int | None, label: str = "") -> None:
        """Add those turns of a request that have not been told."""
        self.is_talk |= position is None and bool(history)
        spoken = [turn for turn in history if turn.kind != "system"]
        alone = len(spoken) == 1 and spoken[0].kind == "user"
        at = -1
        new: list[Turn] = []
        for turn in history:
            places = self.places.get(turn.key, [])
            if turn.kind == "result":
                if call := call_of(turn, self.calls[-_WAITING:]):
                    call.results = call.results or [turn.content]
                    continue
            elif turn.kind == "system":
                if not places:
                    self.add(turn, position)
                continue
            elif turn.kind == "user" and alone:
                # With no history around it, the same words are a new turn only if this step has answered them.
                before = self.latest("user")
                places = places if before and before.key == turn.key and self.answered_by != label else []
            if (found := bisect_right(places, at)) < len(places):
                at = places[found]
                self.turns[at].results = self.turns[at].results or turn.results
                self._insert(at, new, position)
                at, new = at + len(new), []
            else:
                new.append(turn)
        for turn in new:
            self.add(turn, position)

    def _insert(self, at: int, turns: list[Turn], position: int | None) -> None:
        """A later request can show what a reply left out, such as the words before a streamed tool call."""
        if not turns:
            return
        later, self.turns = self.turns[at:], self.turns[:at]
        for turn in later:
            self.places[turn.key] = [place for place in self.places[turn.key] if place < at]
        self.calls = [turn for turn in self.turns if turn.kind == "call"]
        for turn in turns:
            self.add(turn, position)
        for turn in later:
            self.add(turn, None)

    def _answers_a_call(self, position: int, step: Step, given: Any, output: Any) -> bool:
        """Whether this step is a tool that a model asked for. If it is, its result goes with that call."""
        name = re.split(r"[\s:./]", step["label"])[-1]
        waiting = [
            call for call in self.calls[-_WAITING:] if call.name in (step["label"], name) and len(call.steps) < 2
        ]
        if not waiting:
            return False
        call = next((call for call in waiting if call.content == parsed(given)), None)
        call = call or next((call for call in waiting if not call.results), None)
        if call is None:
            return False
        call.steps.append(position)
        if "tool_call_id" in mapping(output):  # LangChain's tools return the message that holds their result
            output = output.get("content")
        call.results, call.error = [parsed(output)] if "output" in step else [], _error(step)
        return True

    def _repeat_or_add(self, said: list[Turn], position: int) -> None:
        """A step around a model call returns what that call has said already, or the whole history."""
        before = self.latest(said[0].kind)
        if len(said) > 1:
            self.hear(said, position)
        elif before and before.key == said[0].key and before is self.turns[-1]:
            before.steps.append(position)
        else:
            self.add(said[0], position)

    def close(self, steps: list[Step], *, ending: bool) -> bool:
        """Take in the item's output, and say whether it is now told. With `ending`, plain text is the last reply."""
        position, last = len(steps) - 1, holder(steps, -1)
        if "error" in steps[-1] or "output" not in last:
            return False
        output = plain(last.get("llm", {}).get("answer", last["output"]))
        if (reply := self.latest("assistant")) and reply.key == Turn("assistant", output).key:
            reply.steps.append(position)
            return True
        said = (
            read_reply(output) or read_request(output) or (ending and isinstance(output, str) and read_answer(output))
        )
        if said:
            self._repeat_or_add(said, position)
        return bool(said) and not (isinstance(output, dict) and len(output) > 1)
