"""What can be associated: a tree, which has many encodings, or a category, which has one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.spatial.distance import pdist

from herdgate.core.herd.names import natural_order
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.layout import TableLayout
from herdgate_models.analysis.attributes import Attributes, read_attributes
from herdgate_models.analysis.budgets import BudgetStudy, read_budgets
from herdgate_models.analysis.heatmaps import SIGNED, Profiles, numbered
from herdgate_models.analysis.trees import Tree, check_herd_size
from herdgate_models.data.observations import holds_messages

CODES = ("cluster", "group", "pen")  # columns whose numbers are names
MAX_CATEGORIES = 50


@dataclass(frozen=True)
class Grouping:
    """One way to group some animals: a tree, which can be cut at any depth, or a category."""

    name: str
    animals: list[str]
    tree: Tree | None = None
    profiles: Profiles | None = None  # what the tree was grown from
    category: list[str] | None = None

    @classmethod
    def of_numbers(cls, name: str, animals: list[str], columns: dict[str, Array]) -> Self:
        """The Ward D2 tree of the columns, each scaled to unit variance. NaN is a gap."""
        values = np.column_stack(list(columns.values())).astype(float)
        known = np.isfinite(values).any(axis=1)
        values, animals = values[known], [animal for animal, has in zip(animals, known, strict=True) if has]
        check_herd_size(len(animals), name)
        scaled = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0).clip(min=1e-12)
        # A gap takes her own mean over the dates at hand, if the columns are dates; else the herd's mean.
        one_measure = len({column.split(" ")[0] for column in columns}) == 1
        filler = np.nanmean(scaled, axis=1, keepdims=True) if one_measure else 0
        filled = np.where(np.isnan(scaled), filler, scaled)
        profiles = Profiles(list(columns), scaled, "against the herd (SD)", SIGNED)
        return cls(name, animals, Tree.ward(pdist(filled)), profiles)

    @classmethod
    def of_category(cls, name: str, animals: list[str], words: Sequence[str]) -> Self:
        known = {animal: word for animal, word in zip(animals, words, strict=True) if word}
        if len(set(known.values())) > MAX_CATEGORIES:
            raise InputError(
                f"{name} has over {MAX_CATEGORIES} different values; choose a column that groups animals"
            )
        return cls(name, list(known), category=list(known.values()))

    def among(self, animals: list[str]) -> Self:
        row = {animal: number for number, animal in enumerate(self.animals)}
        rows = np.array([row[animal] for animal in animals])
        return replace(
            self,
            animals=animals,
            tree=self.tree and self.tree.among(rows),
            profiles=self.profiles and replace(self.profiles, values=self.profiles.values[rows]),
            category=self.category and [self.category[row] for row in rows],
        )

    def encodings(self, max_clusters: int) -> list[Array]:
        """The animals' clusters at each depth, from coarse to fine, each coded from 0."""
        if self.tree:
            limit = min(max_clusters, self.tree.max_clusters(), len(self.animals) // 2)
            return [self.tree.cut(count) for count in range(2, limit + 1)]
        labels = self.labels(0)
        return [np.array([labels.index(word) for word in self.category or []])] if len(labels) > 1 else []

    def labels(self, clusters: int) -> list[str]:
        return sorted(set(self.category), key=natural_order) if self.category else numbered(clusters)


def read_grouping(path: Path, columns: Sequence[str] = (), seed: int = 0) -> Grouping:
    """From the folder that an analysis wrote, from time budgets, or from any table about animals."""
    if path.is_dir():
        has_tree = (path / "tree.csv").exists()
        if has_tree and ((path / "trials.csv").exists() or (path / "pairs.csv").exists()):
            raise InputError(f"{path}: two analyses wrote here; name its tree.csv or its clusters.csv")
        path /= "tree.csv" if has_tree else "clusters.csv"
    if not columns and _holds_budgets(path):
        study = BudgetStudy(read_budgets([path]), seed=seed)
        shares = Profiles(study.budgets.behaviors, 100 * study.budgets.overall, "% of her time")
        return Grouping(path.name, study.budgets.animals, study.tree(), shares)
    table = read_attributes(path, columns)
    if "joins_next_at" in table.numbers:
        return _saved_tree(table)
    if not table.words and not table.numbers:
        raise InputError(f"{path}: every column but the animal's is empty; fill one in")
    if len(table.words) + len(table.numbers) == 1:
        if table.words:
            [(name, words)] = table.words.items()
            return Grouping.of_category(name, table.animals, words)
        [(name, values)] = table.numbers.items()
        if name.lower() in CODES or len(set(values[np.isfinite(values)])) <= 2:
            return Grouping.of_category(
                name, table.animals, ["" if np.isnan(x) else f"{x:.12g}" for x in values]
            )
    if table.words:
        names = ", ".join([*table.words, *table.numbers][:12])
        raise InputError(
            f"{path}: it has {names}; choose one category, or some columns of numbers, "
            "with --first-columns or --second-columns"
        )
    return Grouping.of_numbers(path.name, table.animals, table.numbers)


def _holds_budgets(path: Path) -> bool:
    if holds_messages(path):
        return True
    columns = TableLayout(path, None, None, None).terms()
    return "time" in columns and any(name.endswith("_min") for name in columns)


def _saved_tree(table: Attributes) -> Grouping:
    joins = table.numbers["joins_next_at"][:-1]
    if not len(joins) or np.isnan(joins).any():
        raise InputError(
            f"{table.path}: its rows were changed or sorted; run `herdgate analyze budgets` again"
        )
    profiles, beside = None, table.path.with_name("budgets.csv")
    if beside.exists():
        shares = read_attributes(beside).of(table.animals).numbers
        profiles = Profiles(list(shares), 100 * np.column_stack(list(shares.values())), "% of her time")
    return Grouping(
        table.path.resolve().parent.name, table.animals, Tree(np.arange(len(table.animals)), joins), profiles
    )
