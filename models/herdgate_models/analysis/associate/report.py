"""The report and the tables of `analyze associate`."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from herdgate_bridge.tables.writing import write_table
from herdgate_models.analysis.associate.permutation import Association
from herdgate_models.analysis.heatmaps import draw_clusters, draw_contingency
from herdgate_models.analysis.information import independent, maximum_likelihood
from herdgate_models.reports import Page

TABLES = ("clusters", "pairs", "grid", "association", "pointwise")
ESTIMATES = {"ml": "maximum-likelihood", "shrink": "James-Stein shrinkage"}


def write_results(folder: Path, result: Association, alpha: float = 0.05) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    first, second = (
        [labels[code] for code in codes]
        for labels, codes in zip(_labels(result), result.clusters, strict=True)
    )
    animals = {"animal": result.first.animals}
    write_table(folder / "clusters.csv", animals | {"cluster": first})
    write_table(folder / "pairs.csv", animals | {"first": first, "second": second})
    grid = _row_per_cell(
        ("first_clusters", "second_clusters"),
        result.cluster_counts,
        bits=result.bits,
        z=result.z,
        p=result.cell_p,
    )
    write_table(folder / "grid.csv", grid)
    best = np.ravel_multi_index(result.best, result.z.shape)
    summary = {name: [values[best]] for name, values in grid.items()} | {"p": [result.p]}
    write_table(folder / "association.csv", {"animals": [len(first)]} | summary)
    write_table(folder / "pointwise.csv", _cells(result))
    _page(result, alpha).write(folder / "report.html")


def verdict(result: Association, alpha: float) -> str:
    found = "are related" if result.p <= alpha else "show no relation beyond chance"
    figures = f"p = {result.p:.2g}, {len(result.first.animals)} animals"
    return f"{result.first.name} and {result.second.name} {found} ({figures})."


def _labels(result: Association) -> tuple[list[str], list[str]]:
    return result.first.labels(result.counts.shape[0]), result.second.labels(result.counts.shape[1])


def _row_per_cell(
    names: tuple[str, str], margins: tuple[list[Any], list[Any]], **tables: Any
) -> dict[str, Any]:
    """Tables with the same margins, as a row for each cell."""
    keys = dict(zip(names, map(list, zip(*product(*margins), strict=True)), strict=True))
    return keys | {name: table.ravel() for name, table in tables.items()}


def _cells(result: Association) -> dict[str, Any]:
    expected = result.counts.sum() * independent(maximum_likelihood(result.counts))
    bits = np.where(result.counts, result.pointwise_bits, np.nan)
    return _row_per_cell(
        ("first", "second"),
        _labels(result),
        animals=result.counts,
        expected=expected,
        bits=bits,
        p=result.pointwise_p,
    )


def _page(result: Association, alpha: float) -> Page:
    page = Page("Association", verdict(result, alpha))
    page.facts(
        {
            "Animals in both": len(result.first.animals),
            "p, allowing for the search": f"{result.p:.2g}",
            "Best cell": "{} × {}".format(*result.counts.shape),
            "Its mutual information": f"{result.bits[result.best]:.2f} bits",
        }
    )
    _grid(page, result)
    _pointwise(page, result, alpha)
    return page


def _grid(page: Page, result: Association) -> None:
    page.section("At every resolution")
    page.text(
        f"The {ESTIMATES[result.estimator]} estimate of mutual information is compared with "
        f"{result.permutations:,} shuffles of the animals. Taken alone, the best cell has "
        f"p = {result.cell_p[result.best]:.2g}. But it was picked for being the best, so what counts is "
        f"how often any cell of a shuffle stands out as far: p = {result.p:.2g}."
    )
    rows, columns = result.cluster_counts
    caption = "Standard deviations above the shuffles' mean. The best cell is framed."
    with page.plot(caption, width_in=3 + 0.55 * len(columns), height_in=1.4 + 0.36 * len(rows)) as axes:
        reach = max(3, np.abs(result.z).max())
        written = result.z.round(1) + 0.0  # adding zero turns -0.0 into 0.0
        image = draw_contingency(
            axes,
            written,
            result.z,
            [*map(str, rows)],
            [*map(str, columns)],
            cmap="RdBu_r",
            vmin=-reach,
            vmax=reach,
        )
        row, column = result.best
        axes.plot(
            column + np.array([-0.5, 0.5, 0.5, -0.5, -0.5]),
            row + np.array([-0.5, -0.5, 0.5, 0.5, -0.5]),
            "k",
            clip_on=False,
        )
        axes.set(ylabel=f"clusters of\n{result.first.name}", xlabel=f"clusters of\n{result.second.name}")
        axes.figure.colorbar(image, label="z")


def _pointwise(page: Page, result: Association, alpha: float) -> None:
    page.section("Where the relation lies")
    if result.p > alpha:
        page.note("No overall relation was found, so cells that stand out here are likely to be chance.")
    reach = max(1, np.abs(result.pointwise_bits[result.counts > 0]).max())
    shade = np.where(result.pointwise_p <= alpha, result.pointwise_bits.clip(min=-reach), np.nan)
    caption = (
        f"Animals in each pair of clusters. Red is more than chance gives, and blue fewer (p ≤ {alpha:g})."
    )
    sides = {"first": (result.first, result.clusters[0]), "second": (result.second, result.clusters[1])}
    layout: list[Any] = [
        name for name in ("first", "table", "second") if name == "table" or sides[name][0].profiles
    ]
    with page.figure(caption, height_in=5.2) as figure:
        panels = figure.subplot_mosaic(
            [layout], width_ratios=[2.2 if name == "table" else 1 for name in layout]
        )
        table = panels.pop("table")
        image = draw_contingency(
            table, result.counts, shade, *_labels(result), cmap="RdBu_r", vmin=-reach, vmax=reach
        )
        table.set(ylabel=result.first.name, xlabel=result.second.name)
        figure.colorbar(
            image, ax=table, location="top", label="pointwise mutual information (bits)", aspect=35
        )
        for name, axes in panels.items():
            grouping, clusters = sides[name]
            if grouping.tree and grouping.profiles:
                image = draw_clusters(axes, grouping.tree, clusters, grouping.profiles)
                figure.colorbar(
                    image, ax=axes, location="top", label=f"{grouping.name}\n{grouping.profiles.label}"
                )
    cells = sorted(
        (row for row in zip(*_cells(result).values(), strict=True) if row[-1] <= alpha),
        key=lambda row: row[-1],
    )
    if cells:
        header = [result.first.name, result.second.name, "Animals", "Expected", "Bits", "p"]
        page.table(
            header,
            cells,
            "The cells that stand out.",
            formats={"Expected": ".1f", "Bits": "+.2f", "p": ".2g"},
        )
