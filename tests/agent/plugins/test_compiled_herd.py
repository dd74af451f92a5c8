"""Collars that classify, from their accelerometers to the alerts on the farm's broker."""

from support.lorawan_herd import herd_run


def test_a_herd_on_a_poor_link_loses_few_intervals_and_each_event_raises_its_one_alert(tmp_path):
    outcome = herd_run(tmp_path, cows=6, days=10)
    assert min(outcome.arrived) >= 0.95
    assert outcome.alerts == [("1", "heat", ""), ("2", "health", ""), ("3", "device", "fallen_off")]
    # Hours out of range are silence, and are said to be.
    assert [
        each for each in outcome.replayed_alerts if each[2] not in ("silent", "port_quiet")
    ] == outcome.alerts
    assert outcome.air_s <= 30 and outcome.asks <= 10
