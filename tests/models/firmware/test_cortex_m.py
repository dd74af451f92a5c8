"""The default model and the payload's sender, built for Cortex-M boards and run under QEMU."""

import numpy as np
import pytest

from herdgate.files.bundle_file import load_bundle
from herdgate.simulation.signals import loops
from herdgate_models.firmware.collar import fit_to_collar
from herdgate_models.firmware.generate import make_library
from support import cortex_m, firmware
from support.collar import T0


@pytest.mark.parametrize("core", cortex_m.CORES)
def test_it_fits_a_small_board_and_gives_the_gateways_states(tmp_path, core):
    signals = loops(10, np.random.default_rng(0))[:4, :100].reshape(-1, 3, 3)
    values = signals[:, 0] + signals[:, 2]
    times = T0 + 1600 + np.arange(len(values)) / 10.2  # resampled, and across an interval's end and an uplink
    collar = fit_to_collar(load_bundle())
    library = make_library(collar)
    library.write(tmp_path)
    measured = cortex_m.measure(tmp_path, core, times, values)

    assert measured.self_check
    names = [*collar.heads["behavior"].classes, None]
    expected = [state["behavior"] for state in firmware.on_gateway(times, values)[0].values()]
    assert [names[number] for number in measured.behaviors.values()] == expected[:-1]
    assert measured.uplink_instructions[1:].max() > 1000
    assert measured.flash_bytes <= cortex_m.MAX_FLASH_BYTES
    assert measured.ram_bytes <= cortex_m.MAX_RAM_BYTES
    if core == "M4F":
        assert 10_000 < measured.instructions.max() <= cortex_m.MAX_M4F_INSTRUCTIONS
    else:  # the sizes that the command prints
        assert library.size.flash_bytes == pytest.approx(measured.flash_bytes, rel=0.05)
        assert library.size.ram_bytes == pytest.approx(measured.ram_bytes, rel=0.05)


def test_unknown_stays_unknown_with_the_fast_math_of_the_nrf52_core(tmp_path):
    """With -Ofast, the compiler assumes that there is no NaN, so a comparison with one may be true."""
    signals = loops(10, np.random.default_rng(0))[:4, :100].reshape(-1, 3, 3)
    values = signals[:, 0] + signals[:, 2]
    values[300:500] *= 9.81
    values[720] = np.nan
    kept = np.r_[:900, 900:1200:2, 1200 : len(values)]  # too slow for a while
    times, values = T0 + kept / 10, values[kept]
    collar = fit_to_collar(load_bundle())
    make_library(collar).write(tmp_path)
    measured = cortex_m.measure(tmp_path, "M4F", times, values, "-Ofast")

    assert measured.self_check
    names = [*collar.heads["behavior"].classes, None]
    expected = [state["behavior"] for state in firmware.on_gateway(times, values)[0].values()]
    assert expected.count(None) >= 10
    assert [names[number] for number in measured.behaviors.values()] == expected[:-1]
