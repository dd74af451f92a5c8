"""Collars that classify, from their accelerometers to the alerts on the farm's broker."""

from support.lorawan_herd import TRUE_ALERTS, herd_run


def test_a_herd_on_a_poor_link_loses_few_intervals_and_each_event_raises_its_one_alert(tmp_path):
    outcome = herd_run(tmp_path, cows=6, days=10)
    assert min(outcome.arrived) >= 0.95
    assert outcome.alerts == outcome.replayed_alerts == TRUE_ALERTS
    assert outcome.air_s <= 30 and outcome.asks <= 10
