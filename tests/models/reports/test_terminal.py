from herdgate_models.reports.terminal import text_table


def test_names_stand_left_and_figures_right_and_stay_text(monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert text_table(["Model", "F1"], [["  [red]a :cow:", "0.5"], ["牛", "10.25"]]).split("\n") == [
        "Model              F1",
        "  [red]a :cow:    0.5",
        "牛              10.25",
    ]
