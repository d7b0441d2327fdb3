"""The base of everything that must be cleaned up."""

from abc import ABC, abstractmethod
from typing import TypeVar

C = TypeVar("C", bound="Closing")


class Closing(ABC):
    @abstractmethod
    def close(self) -> None:
        """Releases everything. Safe to repeat."""

    def __enter__(self: C) -> C:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
