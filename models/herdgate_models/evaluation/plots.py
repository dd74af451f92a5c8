"""The report's plots. Each draws one thing from a head's figures, or nothing if they lack it."""

import math
import re
from collections import defaultdict
from typing import Any

import numpy as np

from herdgate_bridge.readings import Array
from herdgate_models.evaluation.scores import Figures
from herdgate_models.reports import COLORS, GRAY, Page

Axes = Any
MAX_BARS = 20
MAX_NAMED_GROUPS = 26
LAGGED = re.compile(r"(cumulative|linear|angle)_?(backward|forward|mean)?_(\d+)s")
MOMENT = re.compile(r"([agm][xyz]|temperature)_(mean|std|skew)")
SWEPT = {"window_s": "Window (s)", "shifts": "Shifts", "keep": "Features kept"}


def _colors(numbers: Any) -> Array:
    """One for each class number, and gray for -1."""
    numbers = np.asarray(numbers, int)
    return np.where(numbers < 0, GRAY, np.array(COLORS)[numbers % len(COLORS)])


def _legend(axes: Axes, names: list[str], colors: Any = None) -> None:
    colors = _colors(range(len(names))) if colors is None else colors
    handles = [axes.scatter([], [], color=color, marker="s") for color in colors]
    axes.figure.legend(handles, names, loc="outside upper center", ncols=min(len(names), 6))


def confusion(page: Page, head: Figures, groups: str) -> None:
    scores = head["scores"]
    classes, matrix, by_group = scores["classes"], np.array(scores["confusion"]), scores["by_group"]
    caption = f"Left: confusion, shaded by the share of each observed class. Right: the {groups}, one by one."
    with page.plot(caption, 1, 2, height_in=max(3.6, 0.45 * len(classes))) as (left, right):
        shade = matrix / matrix.sum(axis=1, keepdims=True).clip(1)
        left.pcolormesh(shade, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(matrix):
            text = f"{count}\n{count / matrix.sum():.1%}"
            color = "white" if shade[row, column] > 0.55 else "black"
            left.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=color, fontsize=8)
        left.set_xticks(np.arange(len(classes)) + 0.5, classes, rotation=30 if len(classes) > 4 else 0)
        left.set_yticks(np.arange(len(classes)) + 0.5, classes)
        left.set(xlabel="Predicted", ylabel="Observed", ylim=(len(classes), 0))
        names = sorted(by_group, key=lambda name: by_group[name]["accuracy"])
        for measure, title, marker in (("accuracy", "accuracy", "o"), ("macro_f1", "macro F1", "x")):
            right.plot(
                [by_group[name][measure] for name in names],
                range(len(names)),
                marker,
                label=title,
                clip_on=False,
            )
        named = names if len(names) <= MAX_NAMED_GROUPS else []
        labels = [f"{name[:24]} ({by_group[name]['rows']})" for name in named]
        right.set_yticks(range(len(labels)), labels, fontsize=8)
        right.set(xlim=(0, 1), ylim=(-0.6, len(names) - 0.4))
        right.legend(loc="upper left")


def by_class(page: Page, head: Figures, groups: str) -> None:
    models, classes = head["models"], head["scores"]["classes"]
    caption = f"Left: accuracy by class, with the middle 50% and 95% of {groups}. Right: the time budget."
    height_in = 1.6 + 0.12 * len(models) * (len(classes) + 1)
    with page.plot(caption, 1, 2, height_in=height_in, width_ratios=(3, 2), sharey=True) as (left, right):
        for row, model in enumerate(models, 1):
            scores = model["scores"]
            overall = {"accuracy": scores["pooled"]["accuracy"], "quantiles": scores["quantiles"]}
            for nth, each in enumerate([overall, *map(scores["by_class"].get, classes)]):
                if each:
                    y = row - 0.32 + 0.64 * nth / len(classes)
                    color = str(_colors(nth - 1)) if nth else "black"
                    low, lower_quartile, _, upper_quartile, high = each["quantiles"]
                    left.plot([low, high], [y, y], color=color, linewidth=0.7)
                    left.plot([lower_quartile, upper_quartile], [y, y], color=color, linewidth=2.5)
                    left.plot(each["accuracy"], y, "o", color=color, markersize=5, clip_on=False)
        budgets = [
            (head["scores"], "observed_share"),
            *((model["scores"], "predicted_share") for model in models),
        ]
        for row, (scores, key) in enumerate(budgets):
            shares = np.array([scores["by_class"].get(name, {key: 0})[key] for name in classes])
            right.barh(row, shares, 0.6, left=shares.cumsum() - shares, color=_colors(range(len(classes))))
        left.set_yticks(range(len(budgets)), ["observed", *(model["name"] for model in models)])
        left.set(xlim=(0, 1), ylim=(len(models) + 0.6, -0.5), xlabel="Accuracy")
        right.set(xlim=(0, 1), xlabel="Share of the time")
        _legend(left, ["overall", *classes], ["black", *_colors(range(len(classes)))])


def sweeps(page: Page, head: Figures, groups: str) -> None:
    for over, title in SWEPT.items():
        lines = defaultdict(list)
        for each in head.get("sweeps", ()):
            if each["over"] == over:
                scores = each["scores"]
                lines[each["name"]].append(
                    (
                        each["value"],
                        scores["mean"]["accuracy"],
                        scores["error"]["accuracy"],
                        each["fit_s"]["mean"],
                    )
                )
        if not lines:
            continue
        caption = f"Accuracy (the mean over {groups} ± its standard error) and fit time."
        with page.plot(caption, 1, 2) as (left, right):
            for points, color in zip(lines.values(), _colors(range(len(lines))), strict=True):
                value, accuracy, error, fit_s = np.array(sorted(points)).T
                left.errorbar(value, accuracy, error, marker="o", capsize=2, color=color)
                right.plot(value, fit_s, marker="o", color=color, clip_on=False)
            left.set(xticks=value, xlabel=title, ylabel="Accuracy")
            right.set(xticks=value, xlabel=title, ylabel="Fit time (s)", ylim=(0, None))
            _legend(left, list(lines))


def importance(page: Page, head: Figures, groups: str) -> None:
    if not (losses := head.get("importance")):
        return
    classes = list(next(iter(losses.values())))
    names = sorted(losses, key=lambda name: -sum(losses[name].values()))[:MAX_BARS]
    caption = (
        f"Importance: the right class's loss of probability when a feature is shuffled, on new {groups}."
    )
    with page.plot(
        caption, 1, len(classes), height_in=1 + 0.19 * len(names), sharex=True, sharey=True, squeeze=False
    ) as panels:
        for axes, name in zip(panels[0], classes, strict=True):
            axes.barh(names[::-1], [losses[each][name] for each in names[::-1]], color=COLORS[0])
            axes.set_title(name)
    _importance_by_lag(page, losses, classes)


def _importance_by_lag(page: Page, losses: Figures, classes: list[str]) -> None:
    """For the GPS paper's metrics, each of which comes at several lags."""
    lines = defaultdict(list)
    for name in losses:
        if found := LAGGED.fullmatch(name):
            lines[found[1], found[2]].append((int(found[3]), name))
    if not any(len(points) > 1 for points in lines.values()):
        return
    with page.plot("Importance by state and lag.", 1, len(classes), sharey=True, squeeze=False) as panels:
        for axes, name in zip(panels[0], classes, strict=True):
            for (kind, way), points in lines.items():
                color = COLORS[["cumulative", "linear", "angle"].index(kind)]
                marker = {"backward": "v", "forward": "^", "mean": "o", None: "s"}[way]
                lags_s, values = [lag_s for lag_s, _ in points], [losses[each][name] for _, each in points]
                axes.plot(
                    lags_s,
                    values,
                    marker=marker,
                    markersize=4,
                    linewidth=0.6,
                    color=color,
                    label=f"{kind} {way or ''}",
                )
            axes.set(title=name, xlabel="Lag (s)")
        axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)


def mutual_information(page: Page, head: Figures, groups: str) -> None:
    if not (nats := head.get("mutual_information")):
        return
    channels = list(dict.fromkeys(found[1] for name in nats if (found := MOMENT.fullmatch(name))))
    subject = "each aggregate of each channel" if channels else "the most telling features"
    with page.plot(f"Mutual information between the class and {subject}.") as axes:
        if channels:
            for nth, aggregate in enumerate(("mean", "std", "skew")):
                heights = [nats.get(f"{channel}_{aggregate}", 0) for channel in channels]
                axes.bar(np.arange(len(channels)) + 0.27 * (nth - 1), heights, 0.27, color=COLORS[nth])
            axes.set_xticks(range(len(channels)), channels)
            _legend(axes, ["mean", "standard deviation", "skewness"])
        else:
            names = sorted(nats, key=nats.get, reverse=True)[:MAX_BARS]
            axes.bar(names, [nats[name] for name in names])
            axes.set_xticks(range(len(names)), names, rotation=40, ha="right", fontsize=8)
        axes.set_ylabel("nats")


def densities(page: Page, head: Figures, groups: str) -> None:
    if "densities" not in head:
        return
    with page.plot("Speed and turning angle in each observed class.", 1, 2) as (left, right):
        for axes, figures in zip((left, right), head["densities"].values(), strict=True):
            for nth, own in enumerate(figures["classes"].values()):
                axes.stairs(own["shares"], figures["edges"], color=str(_colors(nth)), linewidth=1.5)
        left.set(xscale="log", xlabel="Speed (m/s)", ylabel="Share of steps")
        left.xaxis.set_major_formatter("{x:g}")
        left.xaxis.set_minor_formatter("")
        right.set(xlabel="Turning angle (radians)")
        _legend(left, list(figures["classes"]))


def timelines(page: Page, head: Figures, groups: str) -> None:
    if not (lines := head.get("timelines")):
        return
    caption = "Observed (above) and predicted (below), in order of time. Unlabelled time is left out."
    with page.plot(caption, height_in=1.1 + 0.42 * len(lines)) as axes:
        for row, line in enumerate(lines.values()):
            for top, key in ((row - 0.38, "observed"), (row + 0.02, "predicted")):
                classes = np.array(line[key])
                first = np.flatnonzero(np.diff(classes, prepend=-2))
                bouts = np.column_stack([first, np.diff(first, append=len(classes))]) / len(classes)
                axes.broken_barh(bouts, (top, 0.36), facecolors=_colors(classes[first]), linewidth=0)
        axes.set_yticks(
            range(len(lines)), [f"{name[:30]} ({len(line['time'])})" for name, line in lines.items()]
        )
        axes.set(xlim=(0, 1), xticks=[], ylim=(len(lines) - 0.5, -0.5))
        axes.grid(False)
        _legend(axes, head["scores"]["classes"])


def track(page: Page, head: Figures, groups: str) -> None:
    if not (example := head.get("track")):
        return
    panels = {"observed": example["observed"]} | example["predicted"]
    columns = min(len(panels), 4)
    rows = math.ceil(len(panels) / columns)
    caption = f"The labelled positions of {example['animal']}, in meters east and north."
    with page.plot(
        caption,
        rows,
        columns,
        height_in=0.5 + rows * (4 if columns < 3 else 2.6),
        sharex=True,
        sharey=True,
        squeeze=False,
    ) as grid:
        for axes, (title, classes) in zip(grid.flat, panels.items(), strict=False):
            axes.plot(example["east_m"], example["north_m"], color=GRAY, linewidth=0.4, zorder=1)
            axes.scatter(
                example["east_m"],
                example["north_m"],
                12,
                _colors(classes),
                linewidths=0,
                rasterized=len(classes) > 300,
                zorder=2,
            )
            axes.set(title=title, aspect="equal")
        for axes in grid.flat[len(panels) :]:
            axes.set_visible(False)
        _legend(grid[0, 0], head["scores"]["classes"])


PLOTS = (confusion, by_class, sweeps, importance, mutual_information, densities, timelines, track)
