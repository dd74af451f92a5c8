"""The report and the tables of `analyze trajectories`."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from herdgate_bridge.readings import Array
from herdgate_bridge.tables.writing import write_table
from herdgate_models.analysis.attributes import Attributes
from herdgate_models.analysis.trajectories.scenarios import SET_ASIDE, Scenario
from herdgate_models.analysis.trajectories.study import Comparison, TrajectoryStudy
from herdgate_models.analysis.trajectories.trials import FEATURES
from herdgate_models.reports import COLORS, GRAY, Page

TABLES = ("clusters", "trials", "explanations", "scenarios", "comparisons")
TRACKS_DRAWN = 12  # of a cluster
POINTS_DRAWN = 300  # of a track
SCENARIO_COLUMNS = (
    "components",
    "elbow",
    "silhouette",
    "own_silhouette",
    "clusters_kept",
    "trials_kept",
    "result",
)


def write_results(folder: Path, study: TrajectoryStudy, scores: Attributes | None = None) -> None:
    comparisons = study.compare(scores) if scores else []
    folder.mkdir(parents=True, exist_ok=True)
    animals, trials = study.animal_clusters, study.arena.trials
    write_table(
        folder / "clusters.csv", {"animal": list(animals), "cluster": np.array([*animals.values()]) + 1}
    )
    names = {"animal": [each.animal for each in trials], "trial": [each.name for each in trials]}
    features = dict(zip(FEATURES, study.features.T, strict=True))
    write_table(folder / "trials.csv", names | {"cluster": study.clusters + 1} | features)
    explanations = [
        (cluster, name, "high" if high else "low")
        for cluster, explained in enumerate(study.explanations, 1)
        for name, high in explained.items()
    ]
    _write_rows(folder / "explanations.csv", ("cluster", "feature", "direction"), explanations)
    _write_rows(
        folder / "scenarios.csv", SCENARIO_COLUMNS, [_summary(study, each) for each in study.scenarios]
    )
    if scores:
        _write_rows(folder / "comparisons.csv", Comparison._fields, comparisons)

    page = Page(
        "Trajectories", "Trials are grouped by 11 features of how the animal moves about a place of interest."
    )
    approached = int((features["contact_ratio"] > 0).sum())
    page.facts(
        {
            "Trials": len(trials),
            "Animals": len(animals),
            f"Came within {study.arena.radius:g} {study.arena.unit}": approached,
            "Clusters": int(study.clusters.max()) + 1,
            "In no cluster": int((study.clusters == SET_ASIDE).sum()),
        }
    )
    for note in study.notes():
        page.note(note)
    _clusters(page, study)
    _features(page, study)
    _scenarios(page, study)
    if scores:
        _scores(page, study, scores, comparisons)
    page.write(folder / "report.html")


def _write_rows(path: Path, header: tuple[str, ...], rows: list[Any]) -> None:
    write_table(path, {name: [row[column] for row in rows] for column, name in enumerate(header)})


def _summary(study: TrajectoryStudy, scenario: Scenario) -> tuple[object, ...]:
    results = {
        "chosen": scenario is study.chosen,
        "dropped: no elbow": not scenario.elbow,
        "dropped: under two clusters kept": len(scenario.sizes) < 2,
        "dropped: elbow no sharper than chance": not scenario.distinct,
    }
    result = next((result for result, applies in results.items() if applies), "not chosen")
    silhouettes, sizes = (scenario.silhouette, scenario.own_silhouette), scenario.sizes
    return scenario.components, scenario.elbow, *silhouettes, len(sizes), sum(sizes), result


def _color(cluster: int) -> str:
    return GRAY if cluster == SET_ASIDE else COLORS[cluster % len(COLORS)]


def _label(study: TrajectoryStudy, feature: str) -> str:
    words, unit = FEATURES[feature]
    return f"{words} ({unit.format(study.arena.unit)})" if unit else words


def _clusters(page: Page, study: TrajectoryStudy) -> None:
    page.section("Clusters")
    page.bullets(study.sentences())
    arena, count = study.arena, int(study.clusters.max()) + 1
    columns = min(count, 4)
    caption = f"Up to {TRACKS_DRAWN} trials of each cluster; black is the most typical. Red rings the target."
    layout = {"height_in": 3.2 * math.ceil(count / columns), "width_in": min(9.6, 4.5 * columns)}
    outline = [
        shapely.get_coordinates(part)
        for part in shapely.get_parts(arena.target.buffer(arena.radius).boundary)
    ]
    with page.plot(
        caption, math.ceil(count / columns), columns, squeeze=False, sharex=True, sharey=True, **layout
    ) as panels:
        for axes in panels.flat[count:]:
            axes.set_axis_off()
        for cluster, axes in enumerate(panels.flat[:count]):
            members = np.flatnonzero(study.clusters == cluster)
            from_center = np.linalg.norm(study.scores[members] - study.scores[members].mean(axis=0), axis=1)
            for nth, member in enumerate(members[from_center.argsort()[:TRACKS_DRAWN]]):
                points = arena.trials[member].points
                style = (
                    {"color": "black", "zorder": 3} if nth == 0 else {"color": _color(cluster), "alpha": 0.45}
                )
                axes.plot(*points[:: len(points) // POINTS_DRAWN + 1].T, linewidth=0.8, **style)
            for line in outline:
                axes.plot(*line.T, color="#d7191c", zorder=4)
            axes.set(title=f"Cluster {cluster + 1}", aspect="equal", xlabel=arena.unit)


def _boxes(axes: Any, title: str, groups: list[Array]) -> None:
    lines = {
        "medianprops": {"color": "black", "linestyle": ":"},
        "meanprops": {"color": "black", "linestyle": "-"},
    }
    drawn = axes.boxplot(
        groups, widths=0.6, patch_artist=True, showmeans=True, meanline=True, showcaps=False, sym=".", **lines
    )
    for cluster, box in enumerate(drawn["boxes"]):
        box.set(facecolor=_color(cluster), alpha=0.7, linewidth=0)
    axes.set_title(title, fontsize=8.5)


def _box_plots(page: Page, caption: str, groups: dict[str, list[Array]]) -> None:
    columns = min(len(groups), 4)
    rows = math.ceil(len(groups) / columns)
    caption += " A solid line is the mean, and a dotted line the median."
    with page.figure(caption, height_in=2.1 * rows, width_in=2.4 * columns) as figure:
        for nth, (title, values) in enumerate(groups.items(), 1):
            _boxes(figure.add_subplot(rows, columns, nth), title, values)


def _features(page: Page, study: TrajectoryStudy) -> None:
    page.section("Features")
    columns = dict(zip(FEATURES, study.features.T, strict=True))
    rows = [
        [_label(study, name), known.mean(), known.std(), *np.quantile(known, [0, 0.5, 1])]
        for name, values in columns.items()
        if len(known := values[np.isfinite(values)])
    ]
    page.table(["Feature", "Mean", "SD", "Least", "Median", "Most"], rows, "Before scaling.")
    explaining = [name for name in FEATURES if any(name in each for each in study.explanations)]
    if not explaining:
        return
    clusters = range(int(study.clusters.max()) + 1)
    groups = {
        _label(study, name): [
            columns[name][(study.clusters == each) & np.isfinite(columns[name])] for each in clusters
        ]
        for name in explaining
    }
    _box_plots(page, "The explanatory features in each cluster.", groups)
    across, up = [*explaining, *(name for name in FEATURES if name not in explaining)][:2]
    scores = np.pad(study.scores, ((0, 0), (0, 1)))
    caption = "Every trial, by two explanatory features and by the first two components."
    with page.plot(caption, 1, 2) as (left, right):
        for cluster in np.unique(study.clusters):
            own = study.clusters == cluster
            style = {"color": _color(cluster), "alpha": 0.7, "rasterized": len(own) > 2000}
            label = "set aside" if cluster == SET_ASIDE else f"cluster {cluster + 1}"
            left.plot(columns[across][own], columns[up][own], "o", **style)
            right.plot(scores[own, 0], scores[own, 1], "o", label=label, **style)
        left.set(xlabel=_label(study, across), ylabel=_label(study, up))
        right.set(xlabel="component 1", ylabel="component 2")
        right.figure.legend(loc="outside right upper")


def _scenarios(page: Page, study: TrajectoryStudy) -> None:
    if not study.scenarios:
        return
    page.section("Scenarios")
    page.text(
        "Each scenario runs k-means on the first few principal components, with the number of clusters at "
        "the elbow of its curve. The best silhouette wins. It is measured among all the scaled features, "
        "since a silhouette among a scenario's own components favors those with few."
    )
    header = [
        "Components",
        "Elbow",
        "Silhouette",
        "In its own components",
        "Clusters kept",
        "Trials kept",
        "Result",
    ]
    chosen = [number for number, each in enumerate(study.scenarios) if each is study.chosen]
    page.table(
        header,
        [_summary(study, each) for each in study.scenarios],
        formats=dict.fromkeys(header[2:4], ".3f"),
        highlight=chosen,
    )
    with page.plot(
        "Each scenario's curve and elbow, and what the components are made of.", 1, 2, height_in=3.6
    ) as (left, right):
        for each in study.scenarios:
            style = (
                {"color": COLORS[0], "linewidth": 2.2, "zorder": 3}
                if each is study.chosen
                else {"color": GRAY, "linewidth": 0.7}
            )
            marked = [each.elbow - 1] if each.elbow else []
            left.plot(
                np.arange(len(each.unexplained)) + 1, each.unexplained, marker="o", markevery=marked, **style
            )
        left.set(xlabel="clusters", ylabel="share of variance within clusters")
        image = right.imshow(np.abs(study.loadings).T, aspect="auto", cmap="Blues", vmin=0)
        right.set_yticks(range(len(FEATURES)), [words for words, _ in FEATURES.values()])
        right.set_xticks(
            range(len(study.loadings)), [str(number + 1) for number in range(len(study.loadings))]
        )
        right.set_xlabel("component")
        right.figure.colorbar(image, label="importance")


def _scores(page: Page, study: TrajectoryStudy, scores: Attributes, comparisons: list[Comparison]) -> None:
    page.section("Outside scores")
    _box_plots(
        page,
        "Each animal counts once, in the cluster of most of her trials.",
        study.scores_by_cluster(scores),
    )
    if not comparisons:
        page.note("Fewer than two clusters have animals with scores, so there is nothing to test.")
        return
    header = [
        "Score",
        "Cluster",
        "Against",
        "Animals",
        "Its animals",
        "Median",
        "Its median",
        "U",
        "p",
        "p (Holm)",
    ]
    significant = [number for number, each in enumerate(comparisons) if each.p_holm <= 0.05]
    page.table(header, comparisons, "Two-sided Mann-Whitney tests.", highlight=significant)
