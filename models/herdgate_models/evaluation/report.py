"""The figures of a training run or an evaluation as one HTML page."""

import math
from pathlib import Path

from herdgate_models.evaluation import plots
from herdgate_models.evaluation.scores import TITLES, Figures
from herdgate_models.evaluation.summary import (
    COVERED,
    GROUPS,
    SHOWN,
    TURNED,
    chosen_model,
    class_table,
    compared,
    extent,
    untaught_table,
    verdict,
)
from herdgate_models.reports import Page

WEIGHTED = ("accuracy", "f1", "precision", "recall", "kappa", "phi")
MACRO = ("macro_f1", "macro_precision", "macro_recall")
CHECK_CAPTIONS = {TURNED: "The same recordings, had each collar been mounted another way, at random."}


def write_report(figures: Figures, path: str | Path) -> None:
    page = Page(
        f"Model report: {figures['name']}",
        f"Scored on {figures['scored_on']}. Every score is of what a gateway would publish.",
    )
    page.facts(
        {
            f"{TITLES[name]}, {head['name']}": chosen_model(head)["scores"]["pooled"][name]
            for head in figures["heads"]
            for name in ("accuracy", "macro_f1")
        }
    )
    for note in figures["notes"]:
        page.note(note)
    groups = GROUPS[figures["split"]]
    for head in figures["heads"]:
        page.section(head["name"])
        page.text(f"{extent(head, figures)}. {verdict(head)}")
        _pooled_scores(page, head, groups)
        _checks(page, head)
        formats = dict.fromkeys(("Precision", "Recall", "F1"), ".3f")
        page.table(*class_table(head, groups), f"The scores of {head['chosen']} by class.", formats=formats)
        if head.get("untaught"):
            page.table(*untaught_table(head), "What it said of behavior for which it has no class.")
        _reliability(page, head)
        _mean_scores(page, head, groups, WEIGHTED, "F1, precision and recall weigh each class by its size")
        _mean_scores(page, head, groups, MACRO, "Each class weighs the same", with_costs="fit_s" in head)
        _t_tests(page, head, groups)
        for plot in plots.PLOTS:
            plot(page, head | {"scores": chosen_model(head)["scores"]}, groups)
    if "bundle" in figures:
        _costs(page, figures)
    page.write(Path(path))


def _chosen_rows(head: Figures) -> list[int]:
    return [nth for nth, model in enumerate(compared(head)) if model["name"] == head["chosen"]]


def _pooled_scores(page: Page, head: Figures, groups: str) -> None:
    measures = [TITLES[name] for name in SHOWN]
    rows = []
    for model in compared(head):
        scores = model["scores"]
        row = [model["name"], scores["rows"], *(scores["pooled"][name] for name in SHOWN)]
        rows.append([*row, scores["covered"]])
    caption = f"All {groups} together."
    if len(rows) > len(head["models"]):
        caption += " The first row picks a model without seeing those that it is scored on."
    header = ["Model", "Rows", *measures, COVERED]
    formats = dict.fromkeys(measures, ".3f") | {COVERED: ".1%"}
    page.table(header, rows, caption, formats=formats, highlight=_chosen_rows(head))


def _checks(page: Page, head: Figures) -> None:
    """A table for each other way of recording, such as on a turned collar."""
    for check in head["checks"]:
        rows = []
        for model in compared(head):
            before, after = model["scores"]["pooled"], model["checks"][check]["pooled"]
            scores = [after["accuracy"], after["macro_f1"], after["macro_f1"] - before["macro_f1"]]
            rows.append([model["name"], *scores, model["checks"][check]["covered"]])
        header = [f"Model, {check}", "Accuracy", "Macro F1", "Change in macro F1", COVERED]
        caption = CHECK_CAPTIONS.get(check, f"The same recordings under the check “{check}”.")
        formats = dict(zip(header[1:], (".3f", ".3f", "+.3f", ".1%"), strict=True))
        page.table(header, rows, caption, formats=formats, highlight=_chosen_rows(head))


def _reliability(page: Page, head: Figures) -> None:
    rows = [
        [f"{band['from']:g} to {band['to']:g}", band["rows"], band["confidence"], band["right"]]
        for band in head["reliability"]
    ]
    page.table(
        ["Confidence", "Rows", "Mean confidence", "Share right"],
        rows,
        "How often a state of each confidence was right. From an IMU, confidence also allows for behavior "
        "that has no class, so here it should run a little low.",
        formats={"Mean confidence": ".2f", "Share right": ".2f"},
    )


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
