"""The messages that the pipeline has made and not yet returned, in the order in which they were made."""

from herdgate.core.alerts.episodes import Episodes
from herdgate.core.history import HistoryLog
from herdgate.core.observing import Observing
from herdgate.messages import Message


class Outgoing:
    """Rules raise alerts in many places. Their messages take their place here when they are collected."""

    def __init__(self, episodes: Episodes, observing: Observing, history: HistoryLog) -> None:
        self._episodes, self._observing, self._history = episodes, observing, history
        self._messages: list[Message] = []

    def add(self, messages: list[Message]) -> None:
        self._messages += messages

    def collect_alerts(self) -> None:
        """The episodes that have changed also go to the lists and the history."""
        self._messages += self._episodes.take_messages()
        rows = self._episodes.take_rows()
        self._observing.episodes(rows)
        self._history.add_episodes(rows)

    def take(self) -> list[Message]:
        messages, self._messages = self._messages, []
        return messages
