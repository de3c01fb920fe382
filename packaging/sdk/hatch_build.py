"""Takes the Django-free packages from the checkout, or from the copy of them in an unpacked sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PARTS = ("__init__.py", "__main__.py", "py.typed", "cli", "core", "evidence", "sdk")


class Sources(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        root = here if (here / "papayya").is_dir() else here.parents[1]
        build_data["force_include"] |= {str(root / "papayya" / part): f"papayya/{part}" for part in PARTS}
        licence = "force_include" if self.target_name == "sdist" else "extra_metadata"
        build_data[licence][str(root / "LICENSE")] = "LICENSE"
