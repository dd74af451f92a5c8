"""The figures of a training run or an evaluation, as tables and as lines for a terminal."""

from collections.abc import Iterator

from herdgate_models.evaluation.scores import TITLES, Figures
from herdgate_models.reports.page import shown
from herdgate_models.reports.terminal import text_table

SHOWN = ("accuracy", "balanced_accuracy", "macro_f1", "kappa")
GROUPS = {"animal": "animals", "sequence": "sequences", "blocks": "blocks"}
UNITS = {"imu": "windows", "gnss": "steps"}
COVERED = "With a state"  # of the rows that have readings enough
CONFIDENT = 0.9
Table = tuple[list[str], list[list[object]]]  # a header and rows
TURNED = "turned"  # the presets' name for the check on a collar that is mounted another way


def compared(head: Figures) -> list[Figures]:
    """A head's models, led by the choice among them if there was one."""
    candidates = [model for model in head["models"] if model.get("candidate")]
    if len(candidates) > 1:
        return [head | {"name": "chosen in each fold"}, *head["models"]]
    return list(head["models"])


def chosen_model(head: Figures) -> Figures:
    """The figures of the model that is exported, or of the bundle in question."""
    return next(model for model in head["models"] if model["name"] == head["chosen"])


def extent(head: Figures, figures: Figures) -> str:
    """How many windows or steps, of how many animals, a head was scored on."""
    scores = chosen_model(head)["scores"]
    unknown = head["labelled_rows"] - scores["rows"]
    rest = f"; {unknown:,} more have a label but get no state from it" if unknown else ""
    count, groups = len(scores["by_group"]), GROUPS[figures["split"]]
    rows = f"{scores['rows']:,} {UNITS[head['source']]}"
    return f"{rows} of {count} {groups[:-1] if count == 1 else groups}{rest}"


def verdict(head: Figures) -> str:
    """Which model was chosen and how it scored, beside what choosing scores if there was a choice."""

    def scored(model: Figures) -> str:
        pooled = model["scores"]["pooled"]
        return f"accuracy {pooled['accuracy']:.3f} and macro F1 {pooled['macro_f1']:.3f}"

    sentence = f"The model is {head['chosen']}, with {scored(chosen_model(head))}."
    if len(compared(head)) > len(head["models"]) and scored(head) != scored(chosen_model(head)):
        sentence += f" Choosing it saw these animals; a choice made without them gives {scored(head)}."
    by_class = chosen_model(head)["scores"]["by_class"]
    if missed := [name for name, each in by_class.items() if each["labelled_rows"] and not each["rows"]]:
        units = UNITS[head["source"]]
        sentence += f" That leaves out {', '.join(missed)}, none of whose {units} got a state."
    return sentence


def class_table(head: Figures, groups: str) -> Table:
    """The header and rows of the chosen model's scores by class."""
    header = ["Class", UNITS[head["source"]].capitalize(), groups.capitalize(), COVERED]
    header += ["Precision", "Recall", "F1"]
    rows: list[list[object]] = []
    for name, each in chosen_model(head)["scores"]["by_class"].items():
        scores = (each[key] if each["labelled_rows"] else None for key in ("precision", "recall", "f1"))
        rows.append([name, each["labelled_rows"], len(each["groups"]), each["rows"], *scores])
    return header, rows


def untaught_table(head: Figures) -> Table:
    """What a bundle said of the labelled classes that it does not have."""
    header = [
        "Never taught",
        UNITS[head["source"]].capitalize(),
        "Without a state",
        f"Confidence of {CONFIDENT} or more",
    ]
    return header, [[name, *counts.values()] for name, counts in head["untaught"].items()]


def _as_text(header: list[str], rows: list[list[object]]) -> str:
    return text_table(
        header, [[shown(cell, ".3f" if isinstance(cell, float) else "") for cell in row] for row in rows]
    )


def summary(figures: Figures) -> Iterator[str]:
    yield f"Scored on {figures['scored_on']}."
    for head in figures["heads"]:
        yield f"\n{head['name']} ({', '.join(head['scores']['classes'])}): {extent(head, figures)}"
        yield text_table(["", *(TITLES[name] for name in SHOWN), COVERED], _rows(head))
        yield f"\n{verdict(head)}"
        yield _as_text(*class_table(head, GROUPS[figures["split"]]))
        if head.get("untaught"):
            yield "\n" + _as_text(*untaught_table(head))
    if figures["notes"]:
        yield "\n" + "\n".join(figures["notes"])


def _rows(head: Figures) -> Iterator[list[str]]:
    """Each model, with a star on the chosen one and its checks below it, and then the sweeps."""

    def row(title: str, scores: Figures) -> list[str]:
        return [title, *(f"{scores['pooled'][name]:.3f}" for name in SHOWN), f"{scores['covered']:.1%}"]

    for model in compared(head):
        mark = "*" if model["name"] == head["chosen"] else " "
        yield row(f"{mark} {model['name']}", model["scores"])
        for check, scores in model["checks"].items():
            yield row(f"    {check}", scores)
    for sweep in head.get("sweeps", ()):
        yield row(f"  {sweep['name']}, {sweep['over']} {sweep['value']:g}", sweep["scores"])
