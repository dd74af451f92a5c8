"""The figures of a training run or an evaluation as one HTML page."""

import math
from pathlib import Path

from herdgate_models.evaluation import plots
from herdgate_models.evaluation.scores import TITLES, Figures
from herdgate_models.evaluation.summary import GROUPS, SHOWN, compared, extent
from herdgate_models.reports import Page

WEIGHTED = ("accuracy", "f1", "precision", "recall", "kappa", "phi")
MACRO = ("macro_f1", "macro_precision", "macro_recall")


def write_report(figures: Figures, path: Path) -> None:
    page = Page(
        f"Model report: {figures['name']}",
        f"Scored on {figures['scored_on']}. Every score is of what a gateway would publish.",
    )
    page.facts(
        {
            f"{TITLES[name]}, {head['name']}": head["scores"]["pooled"][name]
            for head in figures["heads"]
            for name in ("accuracy", "macro_f1")
        }
    )
    for note in figures["notes"]:
        page.note(note)
    groups = GROUPS[figures["split"]]
    for head in figures["heads"]:
        page.section(head["name"])
        page.text(f"{extent(head, figures)}. The model is {head['chosen']}.")
        _pooled_scores(page, head, groups)
        _mean_scores(page, head, groups, WEIGHTED, "F1, precision and recall weigh each class by its size")
        _mean_scores(page, head, groups, MACRO, "Each class weighs the same", with_costs="fit_s" in head)
        _t_tests(page, head, groups)
        for plot in plots.PLOTS:
            plot(page, head, groups)
    if "bundle" in figures:
        _costs(page, figures)
    page.write(path)


def _chosen_rows(head: Figures) -> list[int]:
    return [nth for nth, model in enumerate(compared(head)) if model["name"] == head["chosen"]]


def _pooled_scores(page: Page, head: Figures, groups: str) -> None:
    checks = list(head["checks"])
    measures = [TITLES[name] for name in SHOWN] + [f"Macro F1, {check}" for check in checks]
    rows = []
    for model in compared(head):
        scores = model["scores"]
        row = [model["name"], scores["rows"], *(scores["pooled"][name] for name in SHOWN)]
        rows.append(row + [model["checks"][check]["pooled"]["macro_f1"] for check in checks])
    caption = f"All {groups} together."
    if len(rows) > len(head["models"]):
        caption += (
            " The first row is the score to expect: it picks a model without seeing those it is scored on."
        )
    formats = dict.fromkeys(measures, ".3f")
    page.table(["Model", "Rows", *measures], rows, caption, formats=formats, highlight=_chosen_rows(head))


def _mean_scores(
    page: Page, head: Figures, groups: str, names: tuple[str, ...], weighting: str, with_costs: bool = False
) -> None:
    header = ["Model", *(TITLES[name] for name in names)]
    if with_costs:
        header += ["Fit time (s)", "Features"]
    rows = []
    for model in compared(head):
        scores = model["scores"]
        row = [model["name"], *(_with_error(scores["mean"][name], scores["error"][name]) for name in names)]
        if with_costs:
            row += [_with_error(**model["fit_s"]), model["feature_count"]]
        rows.append(row)
    caption = f"The mean over {groups} ± its standard error. {weighting}."
    page.table(header, rows, caption, highlight=_chosen_rows(head))


def _t_tests(page: Page, head: Figures, groups: str) -> None:
    """Each pair of models once, as the lower triangle of a table."""
    if not head["t_tests"]:
        return
    titles = [model["name"] for model in head["models"]]
    p = {(test["first"], test["second"]): test["p"] for test in head["t_tests"]}
    rows = [[second, *(p.get((first, second), "") for first in titles[:-1])] for second in titles[1:]]
    caption = f"Paired t-tests of accuracy over {groups}, not corrected for their number."
    page.table(["p", *titles[:-1]], rows, caption, formats=dict.fromkeys(titles, ".3f"))


def _with_error(mean: float, error: float) -> str | None:
    if math.isnan(mean):
        return None
    return f"{mean:.2f}" if math.isnan(error) else f"{mean:.2f} ± {error:.2f}"


def _costs(page: Page, figures: Figures) -> None:
    page.section("Size and speed")
    page.text(f"The bundle {figures['bundle']['id']} takes {figures['bundle']['bytes'] / 1000:,.0f} kB.")
    rows = []
    for head in figures["heads"]:
        cost = head["export"]
        row = [head["name"], head["chosen"], cost["bytes"] / 1000, cost["microseconds_per_row"]]
        rows.append([*row, cost["rows_compared"], cost["largest_difference"]])
    page.table(
        ["Head", "Model", "Graph (kB)", "µs a row", "Rows compared", "Largest difference"],
        rows,
        "On one core of the training machine. The difference is between ONNX and scikit-learn.",
        formats={"Graph (kB)": ",.1f", "µs a row": ".2f", "Largest difference": ".1e"},
    )
