"""The rules by which data has been read and split. A new run takes the current one.

A stored run keeps the rule that it was trained under, so that it finds the same images again.
"""

from dataclasses import dataclass, field

from lit_alt.errors import InputError

FIRST_RULE = 1  # Copies could land on both sides of a split, and CIFAR-10 kept its files' order.
SECOND_RULE = 2  # It lacks each correction and refusal that goes through `Reading`.
CURRENT_RULE = 3


@dataclass
class Reading:
    """One reading of a data set: its rule, and where that differed from the second rule."""

    rule: int = CURRENT_RULE
    corrections: set[str] = field(default_factory=set)

    @property
    def is_current(self) -> bool:
        return self.rule > SECOND_RULE

    def corrects(self, name: str) -> bool:
        """Say whether to apply a correction. Call it only where that changes this data's reading.

        The name is part of the run's default folder, so it must never change.
        """
        if self.is_current:
            self.corrections.add(name)
        return self.is_current

    def refuse(self, message: str) -> None:
        """Refuse data that is in doubt, unless a stored run was trained on it as it is."""
        if self.is_current:
            raise InputError(message)
