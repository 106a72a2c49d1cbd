import re
import shutil
import subprocess

import pytest

from olsformula import ModelError, Raw, compare, ols

HOSTILE = ["*star", "[1]", r"\end{tabular}", "a&b_c#d$e%f", '~^<>|"`', "x--y", "β≥1", "caf\u0065\u0301\x00"]


@pytest.fixture
def fits(df):
    return ols("y ~ x", df), ols("y ~ x + z", df), ols("I(100 * w) ~ x", df)


def test_users_text_stays_text(df):
    table = compare(ols("y ~ x", df), rename={"x": r"\in{a}_$1% & <b>|*"})
    assert r"\textbackslash{}in\{a\}\_\$1\% \& \textless{}b\textgreater{}\textbar{}*" in table.to_latex()
    assert r"\\in{a}\_\$1% &amp; &lt;b&gt;\|\*" in table.to_markdown()


def test_a_line_break_stays_inside_its_cell(df):
    table = compare(ols("y ~ x", df), names=["one\r\ntwo\rthree"], rename={"x": "a\u2028b"})
    plain = compare(ols("y ~ x", df), names=["one  two three"], rename={"x": "a b"})
    assert table.to_markdown() == plain.to_markdown()
    assert table.to_latex() == plain.to_latex()


def test_raw_text_is_left_alone(fits):
    raw = Raw(r"$\alpha_1$<i>")
    table = compare(
        {raw: fits[0]},
        rename={"x": raw, "y": raw},
        statistics={"nobs": raw},
        add_rows={raw: [raw]},
        notes=raw,
    )
    assert table.to_markdown().count(raw) == 7
    assert table.to_latex(caption=raw).count(raw) == table.to_html(caption=raw).count(raw) == 8


def test_equal_neighbours_share_a_response(fits):
    table = compare(*fits, fits[0], rename={"y": "Yield"})
    assert re.split(r"\s{2,}", str(table).splitlines()[0].strip()) == ["Yield", "I(100 * w)", "Yield"]
    assert r"\multicolumn{2}{c}{Yield} & \multicolumn{1}{c}{I(100 * w)}" in table.to_latex()
    assert r"\cmidrule(lr){2-3} \cmidrule(lr){4-4} \cmidrule(lr){5-5}" in table.to_latex()
    assert re.findall(r'colspan="(\d)"', table.to_html()) == ["2"]
    assert str(compare(*fits, responses=False)).split()[:3] == ["(1)", "(2)", "(3)"]
    assert str(compare(*fits, responses=["a", "b", "b"])).split()[:2] == ["a", "b"]


def test_points_are_in_line_in_text(df):
    *body, _, _ = str(compare(ols("I(100 * y) ~ z + I(x * 1e7)", df))).splitlines()
    points = {match.start() for line in body for match in re.finditer(r"(?<=\d)\.", line)}
    count = next(line for line in body if line.startswith("N "))
    assert points == {len(count)}


def test_a_wide_table_goes_on_below(fits):
    lines = str(compare([fits[1]] * 9, responses=["a long title of the response"] * 9)).splitlines()
    assert max(map(len, lines)) < 80
    assert " ".join(lines).count(f"{fits[1].coef()['z']:.3f}") == 9


def test_latex_without_booktabs(fits):
    assert not re.search("rule", compare(*fits).to_latex(booktabs=False))


def test_a_label_must_be_a_key_with_a_caption(fits):
    with pytest.raises(ModelError, match="give caption"):
        compare(*fits).to_latex(label="tab:a")
    with pytest.raises(ModelError, match="letters, digits"):
        compare(*fits).to_latex("Title", "a}%")


def words_on_page(latex, folder, packages):
    """Each word of the compiled page, with the position of its left edge."""
    document = rf"\documentclass{{article}}{packages}\begin{{document}}{latex}\end{{document}}"
    (folder / "table.tex").write_text(document, encoding="utf-8")
    for command in ("pdflatex -halt-on-error -interaction=batchmode table.tex", "pdftotext -bbox table.pdf"):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    page = (folder / "table.html").read_text(encoding="utf-8")
    return {word: float(left) for left, word in re.findall(r'<word xMin="([\d.]+)"[^>]*>(.*?)</word>', page)}


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and poppler")
@pytest.mark.parametrize("packages", [r"\usepackage{booktabs}", ""])
def test_latex_compiles_with_points_in_line(fits, tmp_path, packages):
    rows = {text: [text] for text in HOSTILE} | {"one": [7.5], "two": [7], "three": [77.5], "four": [-1.5]}
    table = compare({"50%": fits[1]}, add_rows=rows, notes=HOSTILE, rename={"x": "*x", "y": "y_1"})
    words = words_on_page(table.to_latex("R&D_1", "tab:a_b", booktabs=bool(packages)), tmp_path, packages)
    assert {"*star", "[1]", r"\end{tabular}", "x--y", "50%"} <= set(words)
    assert words["7.500"] == pytest.approx(words["7"], abs=0.01)
    assert words["7.500"] - words["77.500"] == pytest.approx(5, abs=0.05)  # a digit is 5 points wide
