import base64
import re
import subprocess
import sys

import numpy as np
import pytest

from herdgate_models.reports import Page
from herdgate_models.reports.page import shown
from support.browser import open_page

NAME = '<script>alert(1)</script> $\\oops{$ "牛" {{ 7 * 7 }}'


def page_about(name):
    page = Page(name, name)
    page.section(name)
    page.heading(name)
    page.text(name)
    page.note(name)
    page.bullets([name])
    page.facts({name: name})
    page.table([name, "share"], [[name, 0.256]], name, formats={"share": ".1%"}, highlight=[0])
    with page.plot(name) as axes:
        axes.bar([name], [1], label=name)
        axes.set_title(name + "\x01")
        axes.legend()
    return page


def test_a_browser_shows_a_name_as_text_in_every_block(tmp_path):
    page_about(NAME).write(tmp_path / "new" / "report.html")
    seen = open_page(tmp_path / "new" / "report.html")
    assert (seen.title, seen.headings, seen.plots) == (NAME, [NAME], 1)
    assert seen.text.count(NAME) == 14
    assert "25.6%" in seen.text
    assert "script" not in seen.tags


def test_plots_keep_dollar_signs_and_repeat_exactly():
    html = page_about("$5 cow$").html()
    assert "$5 cow$</text>" in base64.b64decode(re.search(r'base64,([^"]*)', html)[1]).decode()
    assert html == page_about("$5 cow$").html()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "–"),
        (np.float32("nan"), "–"),
        (np.int64(12345), "12,345"),
        (0.12345, "0.123"),
        (1234.5, "1,234"),
    ],
)
def test_values_are_shown_for_reading(value, text):
    assert shown(value) == text


def test_a_page_without_plots_does_without_matplotlib():
    code = (
        "import sys, herdgate_models.reports as r; r.Page('t').html(); sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
