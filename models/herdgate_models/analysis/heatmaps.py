"""LIT's two pictures: a tree beside its heat map, and two encodings beside their contingency table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from herdgate_bridge.readings import Array
from herdgate_models.analysis.trees import Tree
from herdgate_models.reports import COLORS, GRAY

SIGNED = "RdBu_r"  # the colors of standard scores
MAX_NAMES = 70  # more would not be legible
MAX_ZEROS_WRITTEN = 100


@dataclass(frozen=True)
class Profiles:
    """The columns of a heat map: what a tree was grown from, or anything else known of each animal."""

    columns: Sequence[str]
    values: Array  # (animals, columns)
    label: str = ""
    colors: str = "viridis"


def draw_tree(
    figure: Any,
    tree: Tree,
    clusters: Array,
    profiles: Sequence[Profiles],
    animals: Sequence[str] = (),
    categories: dict[str, list[str]] | None = None,
) -> None:
    """The dendrogram, a heat map for each of the profiles, and a colored strip for each category."""
    categories = categories or {}
    widths = [3, 0.5, *(np.clip(len(each.columns), 1, 6) for each in profiles), *[0.6] * len(categories)]
    left, strip, *panels = figure.subplots(1, len(widths), width_ratios=widths)
    _dendrogram(left, tree)
    _cluster_strip(strip, clusters[tree.leaves])
    for axes, each in zip(panels, profiles, strict=False):
        image = _heat_map(axes, each, tree.leaves, clusters)
        colorbar = figure.colorbar(image, ax=axes, location="top", label=each.label, aspect=14, pad=0.01)
        colorbar.locator.set_params(nbins=3)
    for axes, (name, values) in zip(panels[len(profiles) :], categories.items(), strict=True):
        _category_strip(axes, name, [values[leaf] for leaf in tree.leaves])
    if 0 < len(animals) <= MAX_NAMES:
        panels[-1].yaxis.tick_right()
        panels[-1].set_yticks(range(len(animals)), [animals[leaf] for leaf in tree.leaves], fontsize=7)
    if categories:
        figure.legend(loc="outside lower center", ncols=5, fontsize=8)


def draw_clusters(axes: Any, tree: Tree, clusters: Array, profiles: Profiles) -> Any:
    """A heat map in the tree's order, with its clusters numbered."""
    image = _heat_map(axes, profiles, tree.leaves, clusters)
    _number(axes, clusters[tree.leaves])
    return image


def draw_contingency(
    axes: Any, counts: Array, shade: Array, rows: Sequence[str], columns: Sequence[str], **colors: Any
) -> Any:
    image = axes.imshow(shade, aspect="auto", **colors)
    size = 9 if max(counts.shape) <= 15 else 6
    for (row, column), count in np.ndenumerate(counts):
        if count or counts.size <= MAX_ZEROS_WRITTEN:
            dark = np.isfinite(shade[row, column]) and sum(image.to_rgba(shade[row, column])[:3]) < 1.5
            color = "black" if count else GRAY
            text = axes.text(
                column, row, count, ha="center", va="center", color="white" if dark else color, fontsize=size
            )
            text.set_in_layout(False)
    for axis, names in ((axes.yaxis, rows), (axes.xaxis, columns)):
        step = len(names) // 25 + 1
        axis.set_ticks(range(0, len(names), step), names[::step], fontsize=size)
    axes.spines[:].set_visible(True)
    return image


def numbered(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def _heat_map(axes: Any, profiles: Profiles, leaves: Array, clusters: Array) -> Any:
    image = axes.imshow(profiles.values[leaves], aspect="auto", cmap=profiles.colors)
    if profiles.colors == SIGNED:
        image.set_clim(-3, 3)
    axes.hlines(
        _borders(clusters[leaves])[1:-1] - 0.5, -0.5, len(profiles.columns) - 0.5, "white", linewidth=1.5
    )
    step = len(profiles.columns) // 12 + 1
    axes.set_xticks(range(0, len(profiles.columns), step), profiles.columns[::step], rotation=90)
    axes.set_yticks([])
    axes.spines[:].set_visible(False)
    return image


def _borders(clusters: Array) -> Array:
    return np.flatnonzero(np.diff(clusters, prepend=-1, append=-1))


def _number(axes: Any, clusters: Array) -> None:
    """Number the clusters that have room for it."""
    borders = _borders(clusters)
    roomy = np.flatnonzero(np.diff(borders) > len(clusters) / 45)
    axes.set_yticks((borders[roomy] + borders[roomy + 1] - 1) / 2, map(str, roomy + 1), fontsize=8)
    axes.tick_params(length=0)


def _dendrogram(axes: Any, tree: Tree) -> None:
    """Join neighboring branches from the lowest join up. A branch is known by its two ends."""
    count = len(tree.leaves)
    other_end, top = list(range(count)), [(0.0, float(leaf)) for leaf in range(count)]
    line = []
    for join in np.argsort(tree.joins, kind="stable"):
        height = np.sqrt(tree.joins[join])  # or the first fork would leave no room for the others
        upper, lower, first, last = top[join], top[join + 1], other_end[join], other_end[join + 1]
        line += [upper, (height, upper[1]), (height, lower[1]), lower, (np.nan, np.nan)]
        other_end[first], other_end[last] = last, first
        top[first] = top[last] = (height, (upper[1] + lower[1]) / 2)
    axes.plot(*np.transpose(line), color="#3d454d", linewidth=0.8)
    axes.set(xlim=(1.02 * np.sqrt(tree.joins.max()) or 1, 0), ylim=(count - 0.5, -0.5))
    axes.set_axis_off()


def _cluster_strip(axes: Any, clusters: Array) -> None:
    _strip(axes, "cluster", [COLORS[cluster % len(COLORS)] for cluster in clusters])
    _number(axes, clusters)


def _category_strip(axes: Any, name: str, values: list[str]) -> None:
    colors = {value: COLORS[-nth % len(COLORS)] for nth, value in enumerate(sorted(set(values) - {""}), 1)}
    _strip(axes, name, [colors.get(value, "white") for value in values])
    for value, color in list(colors.items())[: len(COLORS)]:
        axes.plot([], [], "s", color=color, markersize=7, label=f"{name}: {value}")


def _strip(axes: Any, name: str, colors: list[str]) -> None:
    from matplotlib.colors import to_rgba_array

    axes.imshow(to_rgba_array(colors)[:, None], aspect="auto")
    axes.set_xticks([0], [name], rotation=90)
    axes.set_yticks([])
    axes.spines[:].set_visible(False)
