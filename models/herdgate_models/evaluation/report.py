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
    for head in figures["heads"]:
        page.section(head["name"])
        page.text(f"{extent(head, figures)}. The model is {head['chosen']}.")
        _comparison(page, head, GROUPS[figures["split"]])
        for plot in plots.PLOTS:
            plot(page, head, GROUPS[figures["split"]])
    if "bundle" in figures:
        _costs(page, figures)
    page.write(path)


def _comparison(page: Page, head: Figures, groups: str) -> None:
    models = compared(head)
    chosen = [nth for nth, model in enumerate(models) if model["name"] == head["chosen"]]
    checks = list(head["checks"])
    columns = [
        "Model",
        "Rows",
        *(TITLES[name] for name in SHOWN),
        *(f"Macro F1, {check}" for check in checks),
    ]
    page.table(
        columns,
        [
            [
                model["name"],
                model["scores"]["rows"],
                *(model["scores"]["pooled"][name] for name in SHOWN),
                *(model["checks"][check]["pooled"]["macro_f1"] for check in checks),
            ]
            for model in models
        ],
        f"All {groups} together."
        + (
            " The first row is the score to expect: it picks a model without seeing those it is scored on."
            if len(models) > len(head["models"])
            else ""
        ),
        formats=dict.fromkeys(columns[2:], ".3f"),
        highlight=chosen,
    )
    timed = "fit_s" in head
    for names, caption in (
        (WEIGHTED, "F1, precision and recall weigh each class by its size"),
        (MACRO, "Each class weighs the same"),
    ):
        with_time = timed and names is MACRO
        page.table(
            [
                "Model",
                *(TITLES[name] for name in names),
                *(["Fit time (s)", "Features"] if with_time else []),
            ],
            [
                [
                    model["name"],
                    *(
                        _spread(model["scores"]["mean"][name], model["scores"]["error"][name])
                        for name in names
                    ),
                    *([_spread(**model["fit_s"]), model["feature_count"]] if with_time else []),
                ]
                for model in models
            ],
            f"The mean over {groups} ± its standard error. {caption}.",
            highlight=chosen,
        )
    if head["t_tests"]:
        titles = [model["name"] for model in head["models"]]
        p = {frozenset((test["first"], test["second"])): test["p"] for test in head["t_tests"]}
        page.table(
            ["p", *titles[:-1]],
            [
                [one, *(p[frozenset((one, other))] if n < row else "" for n, other in enumerate(titles[:-1]))]
                for row, one in enumerate(titles)
                if row
            ],
            f"Paired t-tests of accuracy over {groups}, not corrected for their number.",
            formats=dict.fromkeys(titles, ".3f"),
        )


def _spread(mean: float, error: float) -> str | None:
    return None if math.isnan(mean) else f"{mean:.2f}" if math.isnan(error) else f"{mean:.2f} ± {error:.2f}"


def _costs(page: Page, figures: Figures) -> None:
    page.section("Size and speed")
    page.text(f"The bundle {figures['bundle']['id']} takes {figures['bundle']['bytes'] / 1000:,.0f} kB.")
    page.table(
        ["Head", "Model", "Graph (kB)", "µs a row", "Rows compared", "Largest difference"],
        [
            [
                head["name"],
                head["chosen"],
                cost["bytes"] / 1000,
                cost["microseconds_per_row"],
                cost["rows_compared"],
                cost["largest_difference"],
            ]
            for head in figures["heads"]
            for cost in [head["export"]]
        ],
        "On one core of the training machine. The difference is between ONNX and scikit-learn.",
        formats={"Graph (kB)": ",.1f", "µs a row": ".2f", "Largest difference": ".1e"},
    )
