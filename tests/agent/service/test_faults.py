from support.faults import fault_run


def test_faults_cost_only_what_the_promise_allows(tmp_path):
    ids, lost = fault_run(tmp_path, seed=1, rounds=1)
    assert ids > 300 and lost < ids / 3
