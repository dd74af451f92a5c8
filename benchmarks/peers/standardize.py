"""The gamma index of a table's activity, with pandas and SciPy. Usage: standardize.py TABLE"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

table = pd.read_csv(sys.argv[1], dtype={"animal": "category"}, parse_dates=["time"], date_format="ISO8601")
values = table["activity"].to_numpy(float)
shape, _, scale = stats.gamma.fit(values[values > 0], floc=0)
zeros = (values == 0).sum() / (values >= 0).sum()
index = np.where(values == 0, 0, zeros + (1 - zeros) * stats.gamma.cdf(values, shape, scale=scale)).round(4)
which, times = pd.factorize(table["time"])
pd.DataFrame(
    {
        "time": pd.Categorical.from_codes(which, times.strftime("%Y-%m-%dT%H:%M:%SZ")),
        "animal": table["animal"],
        "value": values,
        "activity_index": index,
        "level": pd.cut(index, [0, 0.25, 0.9, 2], right=False, labels=["idle", "normal", "active"]),
    }
).to_csv(sys.stdout, index=False)
