from typing import Any

from locum.api import parsing
from locum.domain.common import Changes
from locum.domain.projects import ProjectUpdate


def project_changes(body: dict[str, Any]) -> Changes[ProjectUpdate]:
    changes = parsing.parse_changes(body, ProjectUpdate)
    # Parsing drops nulls, which here remove a key.
    changes.values.upstream_keys = body.get("upstream_keys") or {}
    return changes
