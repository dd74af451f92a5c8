import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from herdgate_bridge.errors import InputError
from herdgate_models.analysis import budgets
from herdgate_models.analysis.associate import Grouping, associate, read_grouping
from herdgate_models.analysis.associate.permutation import pointwise_test
from herdgate_models.analysis.associate.report import TABLES
from herdgate_models.parallel import Workers
from support.browser import open_page
from support.command import herdgate
from support.planted import budget_table, planted_budgets

ANIMALS = [f"cow{n:03}" for n in range(40)]


def tree(*columns):
    return Grouping.of_numbers("tree", ANIMALS, {f"c{n}": column for n, column in enumerate(columns)})


def grouping(folder, text, *columns):
    (folder / "about.csv").write_text(text)
    return read_grouping(folder / "about.csv", columns)


@pytest.mark.parametrize("estimator", ["ml", "shrink"])
def test_under_independence_the_test_rejects_at_its_level_and_the_best_cell_alone_would_not(estimator):
    random = np.random.default_rng(0)
    options = {"most_clusters": 5, "permutations": 199, "estimator": estimator, "workers": Workers(1)}
    results = [
        associate(tree(*random.normal(size=(2, 40))), tree(random.normal(size=40)), seed=seed, **options)
        for seed in range(300)
    ]
    assert np.mean([result.p <= 0.05 for result in results]) == pytest.approx(0.05, abs=0.03)
    assert np.mean([result.cell_p[-1, -1] <= 0.05 for result in results]) == pytest.approx(0.05, abs=0.03)
    assert np.mean([result.cell_p[result.best] <= 0.05 for result in results]) > 0.15


def test_under_independence_cells_stand_out_at_their_level():
    random = np.random.default_rng(0)
    tables = random.multinomial(180, np.outer([0.5, 0.3, 0.2], [0.4, 0.35, 0.25]).ravel(), 300)
    p = np.array([pointwise_test(table.reshape(3, 3), 400, random)[1] for table in tables])
    assert (p <= 0.05).mean() == pytest.approx(0.05, abs=0.02)


def test_pointwise_information_marks_full_and_empty_cells():
    bits, p = pointwise_test(np.array([[20, 0, 10], [0, 20, 10]]), 999, np.random.default_rng(0))
    assert bits.tolist() == [[1, -np.inf, 0], [-np.inf, 1, 0]]
    assert (p <= 0.01).tolist() == [[True, True, False]] * 2


def test_a_relation_that_no_line_fits_is_found_at_its_resolution():
    random, group = np.random.default_rng(0), np.arange(40) % 4
    health = Grouping.of_category(
        "health", ANIMALS[::-1], np.where(np.isin(group, [0, 3]), "sick", "well")[::-1].tolist()
    )
    result = associate(tree(group + group // 2 + random.normal(0, 0.05, 40)), health)
    assert (result.p < 0.001, result.counts.shape, result.bits[result.best]) == (
        True,
        (4, 2),
        pytest.approx(1),
    )


def test_milking_order_by_date_is_the_tree_of_its_wide_table(tmp_path):
    rows = [(f"2024-05-0{day + 1}", f"c{cow}", (cow * (day + 1)) % 7) for day in range(3) for cow in range(7)]
    long = pd.DataFrame(rows, columns=["date", "cow", "position"])
    one = grouping(tmp_path, long.to_csv(index=False))
    other = grouping(tmp_path, long.pivot(index="cow", columns="date", values="position").to_csv())
    assert one.tree.joins == pytest.approx(other.tree.joins)
    assert len(grouping(tmp_path, long[1:].to_csv(index=False)).animals) == 7


def test_words_and_codes_are_categories_whatever_their_case(tmp_path):
    assert grouping(tmp_path, "animal,health\na,Sick\nb,sick\nc,well\nd,n/a\n").category == [
        "Sick",
        "Sick",
        "well",
    ]
    assert grouping(tmp_path, "animal,lame\na,1\nb,0\nc,1\n").category == ["1", "0", "1"]
    assert grouping(tmp_path, "animal,cluster\na,1\nb,2\nc,3\n").category == ["1", "2", "3"]
    assert grouping(tmp_path, "animal,breed,age\na,x,1\nb,y,2\nc,x,3\n", "Breed").category == ["x", "y", "x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("animal,breed,age\na,x,1\nb,y,2\n", "it has breed, age; choose one"),
        ("animal,health\na,sick\na,well\n", "line 3: this animal's health is both sick and well"),
        ("animal,age\na,1\na,2\n", "two values of age"),
        ("animal,age\n" + "".join(f"c{n},{n}\n" for n in range(9)) + "x,about 3\n", "line 11: column 'age'"),
        ("animal,age\na,1\n,2\n", "line 3: the animal is missing"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        grouping(tmp_path, text)


def test_groupings_must_share_animals_and_vary():
    with pytest.raises(InputError, match="share 0 animals"):
        associate(tree(np.arange(40)), Grouping.of_category("breed", ["x"], ["Angus"]))
    with pytest.raises(InputError, match="breed is the same for every"):
        associate(tree(np.arange(40)), Grouping.of_category("breed", ANIMALS, ["Angus"] * 40))


def test_the_command_takes_the_folder_of_budgets_or_the_budgets_themselves(tmp_path):
    herd, groups = planted_budgets(0, 24, 14)
    budget_table(herd).to_csv(tmp_path / "herd.csv", index=False)
    study = budgets.BudgetStudy(budgets.read_budgets([tmp_path / "herd.csv"]), workers=Workers(1))
    budgets.write_results(tmp_path / "budgets", study, *[study.encode()] * 2)
    assert read_grouping(tmp_path / "budgets").tree.joins == pytest.approx(
        read_grouping(tmp_path / "herd.csv").tree.joins
    )

    breed = np.array(["Angus", "<b>$", "=Jersey"])[groups]
    pd.DataFrame({"animal": herd.animals, "breed": breed})[2:].to_csv(tmp_path / "breed.csv", index=False)
    assert (
        "are related"
        in herdgate("analyze", "associate", "budgets", "breed.csv", "--out", "out", cwd=tmp_path).stdout
    )
    assert adjusted_rand_score(groups[2:], pd.read_csv(tmp_path / "out/clusters.csv")["cluster"]) == 1
    assert "'=Jersey" in (tmp_path / "out/pairs.csv").read_text()
    page = open_page(tmp_path / "out/report.html")
    assert (page.plots, "<b>$" in page.text) == (2, True)
    assert (
        "another folder"
        in herdgate(
            "analyze", "associate", "budgets", "breed.csv", "--out", "budgets", cwd=tmp_path, status=2
        ).stderr
    )
    assert {path.stem for path in (tmp_path / "out").glob("*.csv")} == set(TABLES)
