import numpy as np
import pytest

from olsformula.sources.fingerprint import fingerprint

ROWS = 1100
RANDOM = np.random.default_rng(0)
COLUMNS = {
    "normal": RANDOM.normal(size=ROWS),
    "signs": RANDOM.choice([-1.0, 1.0], ROWS),
    "dummy": RANDOM.choice([0.0, 1.0], ROWS),
    "beside NaN and huge values": RANDOM.choice([np.nan, 1e300, 1e-300, 2e-300], ROWS),
    "strided": RANDOM.normal(size=(ROWS, 3))[:, 1],
    "float32 signs": RANDOM.choice([-1, 1], ROWS).astype(np.float32),
    "ids": RANDOM.integers(2**62, 2**62 + 3, ROWS),
    "codes": RANDOM.integers(-1, 2, ROWS).astype(np.int8),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_every_swap_with_the_first_row_and_every_edit_of_one_cell_shows(kind):
    column = COLUMNS[kind]
    before = fingerprint(column)
    assert fingerprint(column.copy()) == before
    for row in range(1, ROWS):
        if column[row].tobytes() != column[0].tobytes():
            edited = column.copy()
            edited[row] = column[0]
            assert fingerprint(edited) != before
            edited[0] = column[row]
            assert fingerprint(edited) != before


def test_a_change_of_every_sign_shows():
    column = COLUMNS["normal"][:1024]
    assert fingerprint(-column) != fingerprint(column)
