"""Self-hosted recovery for LLM and agent pipelines that fail silently."""

__version__ = "0.1.0"
__all__ = [
    "Agent",
    "Result",
    "Run",
    "adapter",
    "agent",
    "check",
    "flush",
    "instrument",
    "judge",
    "llm",
    "mark_degraded",
    "results",
    "signal",
    "step",
]

_HOMES = {
    "Agent": "agents",
    "agent": "agents",
    "check": "checks.declaring",
    "judge": "checks.judges",
    "Run": "run",
    "mark_degraded": "steps",
    "instrument": "integrations.instrument",
    "llm": "steps",
    "step": "steps",
    "flush": "sending.sender",
    "signal": "feedback",
    "Result": "results",
    "results": "results",
    "adapter": "adapter.loader",
}

TYPE_CHECKING = False  # type checkers know the name, and importing `typing` is not free
if TYPE_CHECKING:
    from papayya.sdk.adapter.loader import adapter
    from papayya.sdk.agents import Agent, agent
    from papayya.sdk.checks.declaring import check
    from papayya.sdk.checks.judges import judge
    from papayya.sdk.feedback import signal
    from papayya.sdk.integrations.instrument import instrument
    from papayya.sdk.results import Result, results
    from papayya.sdk.run import Run
    from papayya.sdk.sending.sender import flush
    from papayya.sdk.steps import llm, mark_degraded, step
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'papayya' has no attribute {name!r}")
        value = globals()[name] = getattr(__import__(f"papayya.sdk.{_HOMES[name]}", fromlist=[name]), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
