"""The option of the commands that open a policy."""

from dataclasses import dataclass
from typing import Annotated

from trueup.options.declaration import Flag, OptionGroup, Panel


@dataclass(frozen=True, kw_only=True)
class TrustOptions(OptionGroup):
    """Which types of the user's own a policy's model file may hold."""

    trust: Annotated[
        tuple[str, ...],
        Flag(
            Panel.READING,
            "TYPE",
            "Let the model file load this class or function. Repeatable.",
            recorded=False,
        ),
    ] = ()
