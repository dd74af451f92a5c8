"""The report of `standardize`."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from herdgate.config import ActivitySettings
from herdgate.core.totals.gamma import GammaFit
from herdgate_bridge.readings import Array
from herdgate_models.reports import COLORS, GRAY, Page
from herdgate_models.standardize.checks import (
    THRESHOLDS,
    UPPER_THRESHOLDS,
    Heats,
    Sensor,
    agreement,
    common_interval_s,
    cross_validate,
    daily_curve,
    level_shares,
    misfit,
    sensors,
)
from herdgate_models.standardize.scales import Series, Standardized, value_at

MAX_DRAWN = 12
POOR_FIT = 0.1
CONVERTED = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99])

Fitted = list[tuple[Series, GammaFit]]


def report(
    results: Sequence[Standardized],
    settings: ActivitySettings,
    *,
    timezone: str | None = None,
    interval_s: float | None = None,
    heats: Heats | None = None,
) -> Page:
    """`interval_s` is the one that sensors are compared on."""
    fitted = [
        (series, series.fit)
        for result in results
        for series in result.series
        if series.fit and len(series.learned)
    ]
    all_sensors = [sensor for result in results for sensor in sensors(result)]
    page = Page(
        "Activity on one scale",
        "A gamma distribution is fitted to each sensor's values. A value's index is the share of values that "
        "the fit puts below it, so it means the same whatever the sensor.",
    )
    page.facts(
        {
            "Rows": len(results[0].rows),
            "Animals": len(results[0].rows.animals),
            "Fits": len(fitted),
            "Idle below": f"{settings.idle_below:g}",
            "Active from": f"{settings.active_from:g}",
        }
    )
    for result in results:
        for note in result.notes:
            page.note(note)
    if all_sensors:
        _fits(page, fitted)
        _fit_plots(page, fitted)
        _stability(page, fitted)
        _conversion(page, fitted)
        _levels(page, all_sensors, settings)
        _daily_curves(page, all_sensors[:MAX_DRAWN], timezone)
    if len(all_sensors) > 1:
        _agreement(page, all_sensors[:MAX_DRAWN], interval_s or common_interval_s(all_sensors), settings)
    if heats:
        _heats(page, all_sensors, heats)
    return page


def _fits(page: Page, fitted: Fitted) -> None:
    page.section("Fits")
    misfits = [misfit(fit, series.learned) for series, fit in fitted]
    if poor := [series.name for (series, _), each in zip(fitted, misfits, strict=True) if each > POOR_FIT]:
        page.note(
            f"An index may be over {POOR_FIT} from the true share of values below it for: {'; '.join(poor)}."
        )
    rows = []
    for (series, fit), each in zip(fitted, misfits, strict=True):
        values = series.learned
        about_values = [len(values), values.mean(), values.std(), values.min(), values.max()]
        rows.append([series.name, *about_values, fit.zero_share, fit.shape, fit.scale, each])
    page.table(
        ["Fit", "Values", "Mean", "SD", "Least", "Most", "Zeros", "Shape", "Scale", "Misfit"],
        rows,
        "Zeros are a point mass. Misfit is the Kolmogorov-Smirnov distance: the largest error of an index.",
        formats={"Zeros": ".1%", "Misfit": ".3f"},
    )


def _fit_plots(page: Page, fitted: Fitted) -> None:
    drawn = fitted[:MAX_DRAWN]
    caption = "Values (gray) and the fit (blue): the density above zero, and the cumulative share."
    if len(fitted) > MAX_DRAWN:
        caption += f" The first {MAX_DRAWN} fits."
    columns = 2 if len(drawn) < 4 else 4
    lines = math.ceil(2 * len(drawn) / columns)
    with page.figure(caption, height_in=(2.8 if columns == 2 else 1.9) * lines) as figure:
        for nth, (series, fit) in enumerate(drawn):
            density, cumulative = (figure.add_subplot(lines, columns, 2 * nth + side) for side in (1, 2))
            edges = _edges(series.learned)
            counts = np.histogram(series.learned[series.learned > 0], edges)[0]
            density.stairs(counts / len(series.learned), edges, fill=True, color=GRAY, alpha=0.5)
            density.plot(
                (edges[1:] + edges[:-1]) / 2, np.diff(fit.index(edges.clip(min=1e-12))), color=COLORS[0]
            )
            density.set(title=series.name, yticks=[])
            grid = np.linspace(1e-12, edges[-1], 300)
            below = np.searchsorted(np.sort(series.learned), grid, side="right") / len(series.learned)
            cumulative.plot(grid, below, color=GRAY, linewidth=2.5)
            cumulative.plot(grid, fit.index(grid), color=COLORS[0])
            cumulative.set(ylim=(0, 1.02), ylabel="index")


def _stability(page: Page, fitted: Fitted) -> None:
    page.heading("Ten-fold stability")
    rows = []
    for series, _ in fitted:
        shapes, scales, misfits = cross_validate(series.learned).T
        if len(misfits):
            ranges = [f"{each.min():.4g} to {each.max():.4g}" for each in (shapes, scales)]
            variations = [each.std() / each.mean() for each in (shapes, scales)]
            rows.append([series.name, *ranges, *variations, misfits.mean()])
    header = ["Fit", "Shape", "Scale", "Shape varies by", "Scale varies by", "Misfit on the tenth left out"]
    page.table(
        header,
        rows,
        "Each fit again, without each tenth of its values in turn.",
        formats=dict.fromkeys(header[3:5], ".2%"),
    )


def _edges(values: Array) -> Array:
    """About 40 bins, each holding equally many whole numbers if the values are counts."""
    top = np.quantile(values, 0.998) or values.max() or 1
    if (values % 1).any():
        return np.linspace(0, top, 41)
    width = math.ceil(top / 40)
    return np.arange(0.5, top + width, width)


def _conversion(page: Page, fitted: Fitted) -> None:
    page.section("From one scale to another")
    header = ["Fit", *(f"{index:g}" for index in CONVERTED)]
    rows = [[series.name, *value_at(fit, CONVERTED)] for series, fit in fitted]
    page.table(header, rows, "The value at each index. Values in one column mean the same activity.")


def _levels(page: Page, all_sensors: list[Sensor], settings: ActivitySettings) -> None:
    page.section("Levels as the threshold moves")
    for sensor in all_sensors:
        if (highest := sensor.rows["activity_index"].max()) < settings.active_from:
            page.note(f"{sensor.name} is never active, since its highest value has index {highest:.2f}.")
    thresholds = [(settings.idle_below, settings.active_from), *((each, 1 - each) for each in THRESHOLDS)]
    rows = [
        [sensor.name, *pair, *level_shares(sensor.rows["activity_index"], *pair)]
        for pair in thresholds
        for sensor in all_sensors
    ]
    header = ["Sensor", "Idle below", "Active from", "Idle", "Normal", "Active"]
    formats = dict.fromkeys(header[1:3], ".2f") | dict.fromkeys(header[3:], ".1%")
    page.table(
        header, rows, "The thresholds in use come first.", formats=formats, highlight=range(len(all_sensors))
    )


def _daily_curves(page: Page, all_sensors: list[Sensor], timezone: str | None) -> None:
    page.section("Through the day")
    with page.plot("Means over all animals and days.", 1, 2, height_in=3) as panels:
        for sensor in all_sensors:
            hours, *curves = daily_curve(sensor, timezone)
            lines = [
                axes.plot(hours, curve, marker=".")[0] for axes, curve in zip(panels, curves, strict=True)
            ]
            lines[0].set_label(f" {sensor.name}")  # a label that starts with _ would be hidden
        for axes, label in zip(panels, ("standard score", "index"), strict=True):
            axes.set(xlabel=f"hour ({timezone or 'UTC'})", ylabel=label, xticks=range(0, 25, 3))
        axes.figure.legend(loc="outside right upper")


def _agreement(page: Page, all_sensors: list[Sensor], interval_s: float, settings: ActivitySettings) -> None:
    page.section("Agreement between sensors")
    pairs = [
        pair for one, other in combinations(all_sensors, 2) if (pair := agreement(one, other, interval_s))
    ]
    if not pairs:
        page.text("No two sensors saw the same animals at the same times.")
        return
    page.text(f"Each pair is fitted anew on the intervals of {interval_s / 60:g} minutes that both saw.")
    header = ["Sensor", "Against", "Intervals", "r of values", "r of indices", "Same level", "Kappa"]
    rows = [
        [
            *pair.names,
            pair.values.shape[1],
            *pair.correlations,
            *pair.same_level(settings.idle_below, settings.active_from),
        ]
        for pair in pairs
    ]
    page.table(header, rows, formats=dict.fromkeys(header[3:], ".2f") | {"Same level": ".1%"})
    header = ["Sensor", "Against", *(f"{each:g} and {1 - each:g}" for each in THRESHOLDS)]
    rows = [[*pair.names, *(pair.same_level(each, 1 - each)[0] for each in THRESHOLDS)] for pair in pairs]
    page.table(
        header,
        rows,
        "The share of intervals at the same level, by thresholds.",
        formats=dict.fromkeys(header[2:], ".1%"),
    )
    drawn = pairs[:3]
    with page.plot(
        "One index against the other.", 1, len(drawn), width_in=3.2 * len(drawn), height_in=3.1, squeeze=False
    ) as panels:
        for axes, pair in zip(panels[0], drawn, strict=True):
            counts = np.histogramdd(pair.index.T, bins=20, range=[(0, 1)] * 2)[0]
            axes.imshow(np.sqrt(counts.T), origin="lower", extent=(0, 1, 0, 1), cmap="Blues")
            axes.set(xlabel=pair.names[0], ylabel=pair.names[1])


def _heats(page: Page, all_sensors: list[Sensor], heats: Heats) -> None:
    page.section("Known heats")
    rows = []
    for sensor in all_sensors:
        index = heats.index_at(sensor)
        if len(seen := index[np.isfinite(index)]):
            captured = [(seen >= threshold).mean() for threshold in UPPER_THRESHOLDS]
            rows.append([sensor.name, f"{len(seen)} of {len(index)} heats", seen.mean(), *captured])
            usual = heats.usual_index(sensor)
            rows.append(
                [
                    "",
                    "any day" if heats.by_date else "any interval",
                    usual.mean(),
                    *((usual >= each).mean() for each in UPPER_THRESHOLDS),
                ]
            )
    if not rows:
        page.note(
            "None of the heats is of an animal and a time that a sensor saw. Check the names and dates."
        )
        return
    header = ["Sensor", "At", "Mean index", *(f"≥ {threshold:g}" for threshold in UPPER_THRESHOLDS)]
    caption = (
        "The share of heats that each upper threshold captures, above the share of all times that it flags."
    )
    if heats.by_date:
        caption += " A day is judged by its highest index."
    page.table(
        header, rows, caption, formats=dict.fromkeys(header[3:], ".0%"), highlight=range(0, len(rows), 2)
    )
