"""The figures of a training run or an evaluation, as tables and as lines for a terminal."""

from collections.abc import Iterator

from herdgate_models.evaluation.scores import TITLES, Figures
from herdgate_models.reports.terminal import text_table

SHOWN = ("accuracy", "balanced_accuracy", "macro_f1", "kappa")
GROUPS = {"animal": "animals", "sequence": "sequences", "blocks": "blocks"}
UNITS = {"imu": "windows", "gnss": "steps"}


def compared(head: Figures) -> list[Figures]:
    """A head's models, led by the choice among them if there was one."""
    candidates = [model for model in head["models"] if model.get("candidate")]
    if len(candidates) > 1:
        return [head | {"name": "chosen in each fold"}, *head["models"]]
    return list(head["models"])


def extent(head: Figures, figures: Figures) -> str:
    """How many windows or steps, of how many animals, a head was scored on."""
    scores = head["scores"]
    unknown = head["labelled_rows"] - scores["rows"]
    rest = f"; {unknown:,} more have a label but cannot feed it" if unknown else ""
    count, groups = len(scores["by_group"]), GROUPS[figures["split"]]
    rows = f"{scores['rows']:,} {UNITS[head['source']]}"
    return f"{rows} of {count} {groups[:-1] if count == 1 else groups}{rest}"


def summary(figures: Figures) -> Iterator[str]:
    yield f"Scored on {figures['scored_on']}."
    for head in figures["heads"]:
        yield f"\n{head['name']} ({', '.join(head['scores']['classes'])}): {extent(head, figures)}"
        yield text_table(["", *(TITLES[name] for name in SHOWN)], _rows(head))
    if figures["notes"]:
        yield "\n" + "\n".join(figures["notes"])


def _rows(head: Figures) -> Iterator[list[str]]:
    """Each model, with a star on the chosen one and its checks below it, and then the sweeps."""

    def row(title: str, scores: Figures) -> list[str]:
        return [title, *(f"{scores['pooled'][name]:.3f}" for name in SHOWN)]

    for model in compared(head):
        mark = "*" if model["name"] == head["chosen"] else " "
        yield row(f"{mark} {model['name']}", model["scores"])
        for check, scores in model["checks"].items():
            yield row(f"    {check}", scores)
    for sweep in head.get("sweeps", ()):
        yield row(f"  {sweep['name']}, {sweep['over']} {sweep['value']:g}", sweep["scores"])
