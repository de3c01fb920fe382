"""A folder of fixtures as a regression suite, one test each. Until a folder is named, it does and imports nothing."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pytest

from papayya.core.errors import Refused

_FIXTURES = pytest.StashKey[set[Path]]()
_AGENTS = pytest.StashKey[Any]()
_ALLOWED = pytest.StashKey[list[str]]()
_COMPARISON = pytest.StashKey[Any]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("papayya")
    helps = {
        "fixtures": "a folder of Papayya fixtures, each to be verified as one test",
        "agent": "the file or module that declares the agents (default: agent.py)",
        "recorded": "answer LLM and external steps from each fixture, with no provider call",
        "allow_answer": "an answer that is right, though unlike the healthy ones, such as N/A or output.total:0",
        "live_judges": "with recorded answers, still let checks and judges call their model",
    }
    group.addoption("--papayya-fixtures", action="append", default=[], metavar="DIR", help=helps["fixtures"])
    group.addoption("--papayya-agent", metavar="FILE", help=helps["agent"])
    group.addoption("--papayya-recorded", action="store_true", help=helps["recorded"])
    group.addoption("--papayya-allow-answer", action="append", default=[], metavar="TEXT", help=helps["allow_answer"])
    group.addoption("--papayya-live-judges", action="store_true", help=helps["live_judges"])
    parser.addini("papayya_allow_answers", helps["allow_answer"], type="linelist")
    parser.addini("papayya_fixtures", helps["fixtures"], type="paths")
    parser.addini("papayya_agent", helps["agent"], default="agent.py")
    parser.addini("papayya_recorded", helps["recorded"], type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "papayya: the verification of one Papayya fixture")
    named = [Path(os.path.abspath(folder)) for folder in config.getoption("papayya_fixtures")]
    if not (folders := named or config.getini("papayya_fixtures")):
        return
    from papayya.core.doubts.allowing import checked
    from papayya.sdk.verify.cases import fixture_paths

    try:
        config.stash[_ALLOWED] = checked(
            config.getoption("papayya_allow_answer") + config.getini("papayya_allow_answers")
        )
        config.stash[_FIXTURES] = {Path(os.path.abspath(path)) for folder in folders for path in fixture_paths(folder)}
    except Refused as refusal:
        raise pytest.UsageError(refusal.message) from None
    if named or config.args_source is not pytest.Config.ArgsSource.ARGS:
        asked = [Path(os.path.abspath(argument.partition("::")[0])) for argument in config.args]
        for folder in folders:
            if not any(folder.is_relative_to(path) or path.is_relative_to(folder) for path in asked):
                config.args.append(str(folder))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path in parent.config.stash.get(_FIXTURES, ()):
        return FixtureFile.from_parent(parent, path=file_path)
    return None


class FixtureFile(pytest.File):
    def collect(self) -> list[pytest.Item]:
        item = FixtureTest.from_parent(self, name="verify")
        item.add_marker("papayya")
        return [item]


class FixtureTest(pytest.Item):
    def runtest(self) -> None:
        from papayya.sdk import context
        from papayya.sdk.verify import cases, report, rounds, verification

        recorded = self.config.getoption("papayya_recorded") or self.config.getini("papayya_recorded")
        answers: verification.Answers = "recorded" if recorded else "live"
        with context.verification(answers):
            agents = _agents(self.config)
            if isinstance(agents, str):
                pytest.fail(agents, pytrace=False)
            allowed, live_judges = self.config.stash[_ALLOWED], self.config.getoption("papayya_live_judges")
            case = cases.read_case(self.path)
            result = verification.verify_one(case, agents, answers, allowed=allowed, live_judges=live_judges)
        self.config.stash.setdefault(_COMPARISON, rounds.Comparison()).doubt([result])
        for warning in result.warnings:
            self.warn(pytest.PytestWarning(warning))
        if result.fails(strict=True):  # a suite of skips would pass, and prove nothing
            pytest.fail(report.explain(result), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


def _agents(config: pytest.Config) -> Any:
    """The agents, loaded once; or why they could not be."""
    from papayya.sdk.loading import load_agents

    if _AGENTS not in config.stash:
        target = config.getoption("papayya_agent") or config.getini("papayya_agent")
        if not config.getoption("papayya_agent") and target.endswith(".py") and config.inipath:
            target = config.inipath.parent / target
        try:
            config.stash[_AGENTS] = load_agents(target)
        except Refused as refusal:
            config.stash[_AGENTS] = refusal.message
    return config.stash[_AGENTS]
