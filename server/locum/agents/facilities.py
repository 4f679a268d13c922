from collections.abc import Callable
from dataclasses import dataclass

from locum.models.catalog import Catalog
from locum.models.slots import FairSlots
from locum.models.tokens import TokenCounter
from locum.outbound.fetch import Fetcher
from locum.retrieval.library import Library
from locum.store.database import Database
from locum.tools.code_interpreter import Interpreter
from locum.tools.toolbox import Toolbox


@dataclass(frozen=True, slots=True)
class Facilities:
    """Shared by all runs."""

    db: Database
    models: Catalog
    tokens: TokenCounter
    fetcher: Fetcher
    library: Library
    toolbox: Toolbox
    interpreter: Interpreter
    # By model name. A prompt can take megabytes, so runs far back in the line wait without one.
    prompt_slots: Callable[[str], FairSlots]
