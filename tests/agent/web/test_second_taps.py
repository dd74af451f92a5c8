import pytest

from herdgate.core.herd.records import Record
from herdgate.web.second_taps import without_second_taps


def tap(event, at, time=None):
    return Record(time=time or at, made_at=at, event=event, animal="Bella", made_by="Jo")


@pytest.mark.parametrize(
    ("held", "new", "is_kept"),
    [
        ([tap("inseminated", 0)], tap("inseminated", 40), False),
        ([tap("inseminated", 0), tap("acknowledged", 20)], tap("inseminated", 40), False),
        ([tap("inseminated", 0)], tap("inseminated", 43_200), True),
        ([tap("pregnant", 0), tap("open", 5)], tap("pregnant", 9), True),
        ([tap("acknowledged", 0)], tap("acknowledged", 1), False),
        ([tap("acknowledged", 0)], tap("acknowledged", 40), True),
        ([tap("collar", 0)], tap("collar", 40), True),
        ([tap("treated", 0)], tap("treated", 40, time=-300), True),
    ],
)
def test_a_retry_is_left_out_and_a_correction_is_not(held, new, is_kept):
    assert without_second_taps([new], held, new.made_at) == [new] * is_kept
