"""Has every wheel, an editable one included, come with the console."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ConsoleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        subprocess.run([sys.executable, Path(self.root, "server/console/bundle.py")], check=True)
        build_data["artifacts"].append("/server/locum/static")
