import re

import numpy as np
import pandas as pd
import pytest

from latentphys import neutrinos
from support.neutrino_formulas import (
    TABLE_1,
)

TABLE_TEXT = """ordering,quantity,best,minus,plus,low,high
normal,sin2_theta12,0.3088,0.0066,0.0067,0.2957,0.3224
normal,sin2_theta23,0.47,0.014,0.017,0.444,0.575
normal,sin2_theta13,0.02249,0.00057,0.00057,0.02133,0.02363
normal,delta_cp,207,20,23,145,349
normal,dm2_21,0.00007537,1e-6,9.4e-7,7.337e-5,7.728e-5
normal,dm2_31,0.002521,1.8e-5,2.6e-5,0.002479,0.002569
normal,m_nu,,,,,0.45
"""


def load_text(tmp_path, text, ordering=None):
    (tmp_path / "my fit.csv").write_bytes(text.encode())
    return neutrinos.load_data(tmp_path / "my fit.csv", ordering)


@pytest.mark.parametrize(
    "text",
    [
        TABLE_TEXT,
        TABLE_TEXT.upper().strip(),
        TABLE_TEXT.replace(",", "\t"),
        TABLE_TEXT.replace(",", " , "),
        TABLE_TEXT.replace(",", ";").replace(".", ","),
        "\ufeff" + TABLE_TEXT.replace("\n", "\r\n"),
        'My fit, 2030\n"# a note, quoted"\n' + TABLE_TEXT.replace("\n", "\n\n,,,,,,\n# a note\n"),
        "\n".join(",".join(["source", *line.split(",")[::-1]]) for line in TABLE_TEXT.splitlines()),
    ],
)
def test_format_variants_give_table_1(tmp_path, text):
    data = load_text(tmp_path, text)
    pd.testing.assert_frame_equal(data.table, neutrinos.load_data(TABLE_1).table, rtol=1e-14, atol=0)
    assert data.m_nu_limit == 0.45


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("sin2_theta23", "sin2_teta23", "Line 3.*Unknown quantity.*sin2_theta23"),
        ("normal,m_nu", "normal,m_1", "Line 8.*Unknown quantity. Convert it"),
        ("normal,m_nu", "normal,dm2_32,1,1,1,0,2\nnormal,m_nu", "Line 8.*twice"),
        ("207,20,23,145,349", "1.15,0.11,0.13,0.81,1.94", "Line 5.*units of π"),
        ("207,20,23,145,349", "-2.7,0.35,0.4,-3.75,-0.2", "Line 5.*radians"),
        ("207,20,23,145,349", "207,187,230,145,349", "Line 5.*not as end points"),
        ("1e-6,9.4e-7", "0.10,0.094", "Line 6.*errors 0.1 and 0.094 disagree"),
        ("0.0066,0.0067", "0.000066,0.000067", "Line 2.*disagree"),
        ("0.3088,0.0066,0.0067,0.2957,0.3224", "33.8,0.4,0.4,32.9,34.6", "sin², not an angle"),
        ("high\n", "high,best\n", "one column best, not 2"),
        ("normal,dm2_21", "#", "No row for dm2_21 in normal"),
        ("normal,m_nu", "nromal,m_nu", "Line 8.*ordering 'nromal'"),
        ("sin2_theta13", "sin2_theta12", "Line 4.*twice"),
        ("0.47,", "0.6,", "best fit of sin2_theta23, 0.6, lies outside"),
        ("0.47,", "nan,", "Line 3.*best"),
        ("0.47,", "0,47,", "line 3 has more cells"),
        ("0.47,", "high,", "Line 3.*best.*'high'"),
        ("0.014", "", "Line 3.*minus"),
        ("0.014", "0", "errors of sin2_theta23"),
        ("0.002521,1.8e-5,2.6e-5,0.002479,0.002569", "2.5,0.05,0.05,2.4,2.6", "dm2_31.*sign and unit"),
        ("0.002521,1.8e-5,2.6e-5,0.002479,0.002569", "-2e-3,2e-4,2e-4,-3e-3,-1e-3", "dm2_31.*sign and unit"),
        (",0.45", ",450", "limit on m_nu"),
        ("best", "bfp", "no header"),
        ("ordering", "x" * 1_000_000, "limited to 1,000,000 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_file_error_names_file_and_cause(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=re.escape("my fit.csv") + ".*" + message):
        load_text(tmp_path, TABLE_TEXT.replace(old, new))


def test_missing_file_or_ordering_is_rejected(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere.csv"):
        neutrinos.load_data(tmp_path / "nowhere.csv")
    with pytest.raises(ValueError, match="in inverted ordering"):
        load_text(tmp_path, TABLE_TEXT, "inverted")
    with pytest.raises(ValueError, match="data are for 'normal'"):
        neutrinos.load_data(neutrinos.load_data(), "inverted")


def test_delta_range_and_chi2_are_periodic(tmp_path):
    data = load_text(tmp_path, TABLE_TEXT.replace("207,20,23,145,349", "-10,10,20,-30,30"))
    points = pd.DataFrame([data.table["best"]] * 5).assign(delta_cp=[340, 10, 40, np.nan, 350], m_nu=0.1)
    points.iloc[-1, -1] = 0.46
    assert list(data.allows(points)) == [True, True, False, True, False]
    np.testing.assert_allclose(data.chi2(points[neutrinos.QUANTITIES].to_numpy()), [1, 1, 6.25, 0, 0])


@pytest.mark.parametrize(
    "ordering, name, best, dm2_31",
    [
        ("normal", "dm2_32", 2.4e-3, 2.47537e-3),
        ("normal", "dm2_3l", 2.5e-3, 2.5e-3),
        ("inverted", "dm2_32", -2.5e-3, -2.42463e-3),
        ("inverted", "dm2_3l", -2.5e-3, -2.42463e-3),
    ],
)
def test_other_atmospheric_splittings_are_converted(tmp_path, ordering, name, best, dm2_31):
    text = re.sub("dm2_31.*", f"{name},{best},2e-5,2e-5,{best - 4e-5},{best + 4e-5}", TABLE_TEXT)
    row = load_text(tmp_path, text.replace("normal", ordering), ordering).table.loc["dm2_31"]
    np.testing.assert_allclose(row, [dm2_31, 2e-5, 2e-5, dm2_31 - 4e-5, dm2_31 + 4e-5], rtol=1e-9)


def test_m_sum_row_sets_limit(tmp_path):
    data = load_text(tmp_path, TABLE_TEXT + "normal,m_sum,,,,,0.072\n")
    assert data.mass_limits == {"m_nu": 0.45, "m_sum": 0.072}
    assert not neutrinos.fit_texture("xxx/x00/0x0", data=data).viable
    assert neutrinos.fit_texture("xxx/x00/0x0", data=data, limits={"m_sum": 0.12}).viable


@pytest.mark.parametrize(
    "options, message",
    [
        ({"sigma": 4}, "sigma must be a real number in \\[1, 3\\]"),
        ({"sigma": "3"}, "sigma must be"),
        ({"sigma": 3, "path": TABLE_1}, "a table has only its 2σ ranges"),
        ({"limits": 0.12}, "limits must be a dict"),
        ({"limits": {"m_sum": 120}}, "limit on m_sum.*eV"),
        ({"limits": {"m_sum": "0.12"}}, "limit on m_sum"),
        ({"limits": {"m_b": 0.3}}, "can bound m_nu, m_sum, m_bb, but not 'm_b'"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        neutrinos.load_data(**options)
