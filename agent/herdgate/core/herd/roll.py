"""The animals, groups and paddocks that a farm has, against which a new record is checked."""

from collections.abc import Collection

from msgspec.structs import replace

from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.names import Names
from herdgate.core.herd.records import Record


class Roll:
    """Spells a record's names as the farm does, and refuses those that must be mistyped."""

    def __init__(self, book: HerdBook, heard: Collection[str], paddocks: Collection[str] = ()) -> None:
        self._paddocks = Names("paddock", paddocks)
        self.animals = Names("animal", [*book.animals, *heard])
        self._groups = Names("group", book.groups())
        # With no register and no collar heard yet, records are the only way to name the herd.
        self._is_open = not (book.register.animals or heard)

    def check(self, record: Record, *, new: bool = False) -> Record:
        """Raises UnknownName, unless told that a name is `new`. Fitting a collar also brings in a new cow."""
        if record.event == "paddock":
            if self._paddocks and record.value and not new:
                record = replace(record, value=self._paddocks.require(record.value))
            if not record.group:
                return record
            group = self._groups.find(record.group) or record.group
            return replace(
                record, group=group if new else self._groups.require(group, may_be_new=self._is_open)
            )
        animal = self.animals.find(record.animal) or record.animal
        if not new:
            is_fitting = record.event == "collar" and bool(record.value)
            self.animals.require(
                animal, may_be_new=self._is_open or is_fitting or record.event == "registered"
            )
        if record.event == "moved":
            record = replace(record, value=self._groups.find(record.value) or record.value)
            self._groups.add(record.value)
        if record.event == "registered":
            record = replace(record, group=self._groups.find(record.group) or record.group)
            self._groups.add(record.group)
        self.animals.add(animal)
        return replace(record, animal=animal)
