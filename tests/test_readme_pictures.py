import runpy
from pathlib import Path

from PIL import Image

IMAGES = Path(__file__).parent.parent / "docs/images"


def test_the_picture_of_check_has_the_one_warning_of_its_caption():
    figure = runpy.run_path(str(IMAGES / "draw.py"))["check_of_errors_that_fan_out"]()
    titles = [ax.get_title() for ax in figure.axes]
    assert [title for title in titles if title.endswith(("warning", "look"))] == ["constant variance: warning"]
    with Image.open(IMAGES / "check.png") as picture:
        assert picture.info["Description"] == "; ".join(titles)
