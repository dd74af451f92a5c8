"""The report and the tables of `analyze budgets`."""

from pathlib import Path

import numpy as np

from herdgate_bridge.tables.writing import write_table
from herdgate_models.analysis.attributes import Attributes
from herdgate_models.analysis.budgets.distances import DISTANCES
from herdgate_models.analysis.budgets.study import BudgetStudy, Encoding
from herdgate_models.analysis.heatmaps import (
    SIGNED,
    Profiles,
    draw_clusters,
    draw_contingency,
    draw_tree,
    numbered,
)
from herdgate_models.analysis.information import contingency
from herdgate_models.reports import COLORS, GRAY, Page

TABLES = ("clusters", "budgets", "tree", "encodings", "variances", "branches")
COMPARED_AT = 10  # clusters, as in the paper


def write_results(
    folder: Path, study: BudgetStudy, chosen: Encoding, other: Encoding, annotations: Attributes | None = None
) -> None:
    """`other` is a second encoding to set beside the chosen one."""
    folder.mkdir(parents=True, exist_ok=True)
    budgets, tree = study.budgets, chosen.tree
    animals = {"animal": budgets.animals}
    write_table(folder / "clusters.csv", animals | {"cluster": chosen.clusters + 1})
    shares = dict(zip(budgets.behaviors, budgets.overall.T, strict=True))
    write_table(folder / "budgets.csv", animals | shares)
    leaves = {"animal": [budgets.animals[leaf] for leaf in tree.leaves]}
    write_table(folder / "tree.csv", leaves | {"joins_next_at": np.append(tree.joins, np.nan)})
    encodings = {
        f"{each.distance}_distance_{each.pruning}_cut": each.clusters + 1 for each in (chosen, other)
    }
    write_table(folder / "encodings.csv", animals | encodings)
    write_table(
        folder / "variances.csv",
        {
            "animal": [animal for animal in budgets.animals for _ in budgets.behaviors],
            "behavior": budgets.behaviors * len(budgets.animals),
            "days": np.repeat(budgets.days_observed, len(budgets.behaviors)),
            "daily": budgets.daily_variance.ravel(),
            **{name: ensemble.variance.ravel() for name, ensemble in study.ensembles.items()},
        },
    )
    write_table(folder / "branches.csv", _branches(chosen))
    _page(study, chosen, other, annotations).write(folder / "report.html")


def _title(encoding: Encoding) -> str:
    return f"{DISTANCES[encoding.distance].title} distance, {encoding.pruning} cut"


def _branches(encoding: Encoding) -> dict[str, list[object]]:
    along = encoding.clusters[encoding.tree.leaves] + 1
    return {
        "first_cluster": [int(along[test.start]) for test in encoding.tests],
        "last_cluster": [int(along[test.stop - 1]) for test in encoding.tests],
        "animals": [test.stop - test.start for test in encoding.tests],
        "overlap_at_2": [float(test.overlap[0]) for test in encoding.tests],
        "least_overlap": [float(test.overlap.min()) for test in encoding.tests],
        "result": [
            f"split (k = {test.passed_at})" if test.passed_at else "kept whole" for test in encoding.tests
        ],
    }


def _page(study: BudgetStudy, chosen: Encoding, other: Encoding, annotations: Attributes | None) -> Page:
    budgets = study.budgets
    page = Page(
        "Time budgets",
        "Animals are grouped by how they share out their time. A group is split only where the split holds "
        f"up in {study.simulations} {study.sampler} simulations of the records (seed {study.seed}).",
    )
    page.facts(
        {
            "Animals": len(budgets.animals),
            "Days for the usual animal": study.days,
            "Days in a subsample": study.subsample_days,
            "Clusters": chosen.count,
        }
    )
    for note in study.notes():
        page.note(note)
    shares = Profiles(budgets.behaviors, 100 * budgets.overall, "% of her time")
    _clusters(page, study, chosen, shares, annotations)
    _cut(page, chosen)
    _two_encodings(page, chosen, other, shares)
    _distances(page, study, shares)
    _variances(page, study)
    return page


def _clusters(
    page: Page, study: BudgetStudy, chosen: Encoding, shares: Profiles, annotations: Attributes | None
) -> None:
    budgets = study.budgets
    page.section("Clusters")
    spread = np.nan_to_num(
        (budgets.overall - budgets.overall.mean(axis=0)) / budgets.overall.std(axis=0).clip(1e-12)
    )
    variance = study.ensembles[chosen.pruning].variance
    profiles = [
        shares,
        Profiles(budgets.behaviors, spread, "against the herd (SD)", SIGNED),
        Profiles(budgets.behaviors, np.log10(variance), f"{chosen.pruning} variance (log)", "magma"),
    ]
    if annotations:
        profiles += [
            Profiles([name], values[:, None], "", "cividis") for name, values in annotations.numbers.items()
        ]
    height_in = float(np.clip(2.6 + 0.11 * len(budgets.animals), 4.5, 10))
    with page.figure(
        f"{_title(chosen)}. A row is an animal, and white lines part the clusters.", height_in=height_in
    ) as figure:
        draw_tree(
            figure,
            chosen.tree,
            chosen.clusters,
            profiles,
            budgets.animals,
            annotations.words if annotations else None,
        )
    rows = []
    for cluster in range(chosen.count):
        members = np.flatnonzero(chosen.clusters == cluster)
        names = ", ".join(budgets.animals[member] for member in members)
        rows.append([cluster + 1, len(members), *(1440 * budgets.overall[members].mean(axis=0)), names])
    header = ["Cluster", "Animals", *budgets.behaviors, "Members"]
    page.table(header, rows, "Mean minutes a day.", formats=dict.fromkeys(budgets.behaviors, ".0f"))


def _cut(page: Page, chosen: Encoding) -> None:
    if not chosen.tests:
        return
    page.section("The cut")
    page.text(
        "Each branch is grown again from every simulation (the alternative), and from simulations dealt out "
        "at random among its animals (the null). Mutual information measures how well those trees agree with "
        "the observed one at k clusters. The branch is split if under 5% of the alternative overlaps the "
        "null, that is, fails to beat its 95th percentile."
    )
    shown = chosen.tests[:3]
    caption = "The first branches tested. Two blue humps mean that two forks take turns to come first."
    with page.plot(caption, 1, len(shown), height_in=2.6, squeeze=False) as panels:
        for axes, test in zip(panels[0], shown, strict=True):
            row = (test.passed_at or 2) - 2
            edges = np.linspace(0, max(test.alternative_bits[row].max(), test.null_bits[row].max(), 0.01), 36)
            for name, bits, color in (
                ("null", test.null_bits, GRAY),
                ("alternative", test.alternative_bits, COLORS[0]),
            ):
                axes.stairs(
                    *np.histogram(bits[row].clip(min=0), edges), fill=True, color=color, alpha=0.7, label=name
                )
            axes.axvline(test.threshold_bits[row], color=COLORS[4], linestyle="--", label="95% of the null")
            verdict = "split" if test.passed_at else "kept whole"
            axes.set(
                title=f"{test.stop - test.start} animals, k = {row + 2}: {verdict}", xlabel="bits", yticks=[]
            )
        panels[0, 0].figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    header = ["From cluster", "To cluster", "Animals", "Overlap at k = 2", "Least overlap", "Result"]
    page.table(
        header, zip(*_branches(chosen).values(), strict=True), formats=dict.fromkeys(header[3:5], ".1%")
    )


def _two_encodings(page: Page, chosen: Encoding, other: Encoding, shares: Profiles) -> None:
    page.section("Noise and plasticity")
    page.text(
        "A noise cut asks only what the sensor can tell apart. A plasticity cut also asks that the "
        f"difference holds from day to day. Clusters: {chosen.count} on the left, {other.count} on the right."
    )
    counts = contingency(chosen.clusters, other.clusters)
    caption = "How many animals each cluster on the left shares with each cluster on the right."
    with page.plot(caption, 1, 3, height_in=5, width_ratios=[1, 2.4, 1]) as (left, middle, right):
        for axes, encoding in ((left, chosen), (right, other)):
            draw_clusters(axes, encoding.tree, encoding.clusters, shares)
            axes.set_title(_title(encoding).replace(" distance, ", ",\n"))
        draw_contingency(
            middle, counts, counts, numbered(chosen.count), numbered(other.count), cmap="Blues", vmin=0
        )
        middle.set(ylabel="cluster on the left", xlabel="cluster on the right")


def _distances(page: Page, study: BudgetStudy, shares: Profiles) -> None:
    page.section("The four distances")
    count = min(COMPARED_AT, max(2, len(study.budgets.animals) // 4))
    caption = f"Each distance's tree, cut into {count} clusters."
    with page.plot(caption, 1, len(DISTANCES), height_in=4.6) as panels:
        for axes, (name, distance) in zip(panels, DISTANCES.items(), strict=True):
            tree = study.tree(name)
            image = draw_clusters(axes, tree, tree.cut(count), shares)
            axes.set_title(distance.title)
        axes.figure.colorbar(image, ax=panels, label=shares.label)


def _variances(page: Page, study: BudgetStudy) -> None:
    correlations, behaviors = study.variance_correlations(), study.budgets.behaviors
    if np.isnan(correlations).all():
        return
    page.section("Check of the simulation")
    caption = (
        "An animal's plasticity variance, scaled to one day, should track the variance of her observed days."
    )
    with page.plot(caption, width_in=6, height_in=4) as axes:
        observed, simulated = 1e4 * study.budgets.daily_variance, 1e4 * study.plasticity_as_daily_variance()
        for column, behavior in enumerate(behaviors):
            axes.plot(
                observed[:, column],
                simulated[:, column],
                "o",
                alpha=0.7,
                label=f"{behavior}: R = {correlations[column]:.3f}",
            )
        axes.axline((0, 0), slope=1, color=GRAY, linewidth=0.8)
        axes.set(xlabel="observed daily variance (percentage points²)", ylabel="plasticity variance")
        axes.legend()
