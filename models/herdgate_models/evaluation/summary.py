"""The figures of a training run or an evaluation, as tables and as lines for a terminal."""

from collections.abc import Iterator

from herdgate_models.evaluation.scores import TITLES, Figures

SHOWN = ("accuracy", "balanced_accuracy", "macro_f1", "kappa")
GROUPS = {"animal": "animals", "sequence": "sequences", "blocks": "blocks"}
UNITS = {"imu": "windows", "gnss": "steps"}


def compared(head: Figures) -> list[Figures]:
    """A head's models, led by the choice among them if there was one."""
    choice = (
        [head | {"name": "chosen in each fold"}]
        if sum(each.get("candidate", 0) for each in head["models"]) > 1
        else []
    )
    return choice + head["models"]


def extent(head: Figures, figures: Figures) -> str:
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
        rows = []
        for model in compared(head):
            rows.append(("*" if model["name"] == head["chosen"] else " ", model["name"], model["scores"]))
            rows += [(" ", f"  {check}", scores) for check, scores in model["checks"].items()]
        rows += [
            (" ", f"{each['name']}, {each['over']} {each['value']:g}", each["scores"])
            for each in head.get("sweeps", ())
        ]
        width = max(len(name) for _, name, _ in rows)
        yield "  ".join([" " * (width + 2), *(TITLES[name] for name in SHOWN)])
        for mark, title, scores in rows:
            cells = (f"{scores['pooled'][name]:{len(TITLES[name])}.3f}" for name in SHOWN)
            yield "  ".join([f"{mark} {title:{width}}", *cells])
    if figures["notes"]:
        yield "\n" + "\n".join(figures["notes"])
