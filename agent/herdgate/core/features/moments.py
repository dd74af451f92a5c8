"""The IMU paper's features (section 2.3): the moments of each channel over a window."""

import numpy as np

from herdgate.core.features.recipe import ImuRecipe
from herdgate.core.features.windows import Block, Features


def moments(block: Block, recipe: ImuRecipe) -> Features:
    """Mean, standard deviation (n − 1) and bias-corrected skewness, which is 0 for a flat channel."""
    values, n = block.signal(recipe.channels).values.astype(np.float64), block.count
    mean = values.mean(axis=2)
    values -= mean[..., None]
    squares = values * values
    m2, m3 = squares.mean(axis=2), np.einsum("cwn,cwn->cw", squares, values) / n
    correction = np.sqrt(n * (n - 1)) / (n - 2) if n > 2 else np.nan
    skewness = correction * m3 / np.where(m2 > 1e-20, m2, np.inf) ** 1.5
    table = {"mean": mean, "std": np.sqrt(m2 * n / (n - 1)), "skew": skewness}
    return {
        f"{channel}_{name}": table[name][row] for row, channel in enumerate(recipe.channels) for name in table
    }
