"""Messages with made-up payloads, for what carries them without looking inside."""

from herdgate.messages import Message, iso_time

NOT_RETAINED = ("alert", "verdict", "movement")


def message(animal, leaf, time, fields):
    payload = {
        "animal": animal,
        "time": iso_time(time),
        "id": f"hill/{animal}/{leaf}/{iso_time(time)}",
    } | fields
    return Message(f"herdgate/hill/animal/{animal}/{leaf}", payload, leaf not in NOT_RETAINED, animal, leaf)
