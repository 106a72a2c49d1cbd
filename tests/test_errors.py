import numpy as np
import pytest

from olsformula import ModelError, OlsFormulaError
from olsformula.errors import flag, import_extra, random_generator, real_number, whole_number


def test_a_whole_number_may_be_written_as_a_float():
    assert [whole_number("n", given, 1) for given in (1e2, np.int8(3), np.float32(4))] == [100, 3, 4]


def test_a_seed_of_numpys_type_keeps_all_its_digits():
    seed = 2**63 + 1
    assert random_generator(np.uint64(seed)).random() == np.random.default_rng(seed).random()


@pytest.mark.parametrize("given", [0, 2.5, "3", None, True, np.nan, np.inf, [1]])
def test_anything_else_is_refused_by_name(given):
    with pytest.raises(ModelError, match="n must be a whole number from 1 up"):
        whole_number("n", given, 1)


@pytest.mark.parametrize("given", [-0.1, 2, "0.5", np.nan])
def test_a_number_stays_within_its_bounds(given):
    with pytest.raises(ModelError, match="p must be a number from 0 to 1"):
        real_number("p", given, 0, 1)


def test_text_is_not_a_flag():
    assert [flag("trace", given) for given in (np.True_, 0)] == [True, False]
    with pytest.raises(ModelError, match="trace must be True or False"):
        flag("trace", "FALSE")


def test_a_missing_extra_is_named_with_its_install_command():
    with pytest.raises(OlsFormulaError, match=r"pip install absent.*olsformula\[plot\]") as raised:
        import_extra("absent.part", "plot")
    assert isinstance(raised.value, ImportError)
