import re
from itertools import product

from paho.mqtt.client import topic_matches_sub

from herdgate.service.plugins import filter_pattern


def test_a_filter_matches_the_topics_that_paho_says_it_does():
    def paths(levels):
        return ["/".join(path) for depth in (1, 2, 3) for path in product(levels, repeat=depth)]

    filters = paths(["a", "", "$a", ".", "+"])
    for topic_filter in ["#", *filters, *(f"{each}/#" for each in filters)]:
        pattern = re.compile(filter_pattern(topic_filter), re.DOTALL)
        for topic in paths(["a", "aa", "", "$a", "."]):
            assert bool(pattern.fullmatch(topic)) == topic_matches_sub(topic_filter, topic), (
                topic_filter,
                topic,
            )
