"""The reader thread."""

import sys
import threading

import pytest

from olsformula import ols
from olsformula.sources.opening import open_source
from tests.checks import same_fit


def test_an_interrupt_stops_the_pass_and_leaves_the_files_usable(df, folder):
    def interrupted(values):
        if len(values) == 80:
            raise KeyboardInterrupt
        return values

    with pytest.raises(KeyboardInterrupt):
        ols("y ~ f(x)", folder, env={"f": interrupted})
    same_fit(ols("y ~ x", folder), ols("y ~ x", df))


def test_an_interrupt_at_any_moment_ends_the_pass(folder):
    """The interrupt is raised at each event in turn that the profiler sees, which includes taking a lock."""
    stream = open_source(folder)
    finished = []

    def interrupt_everywhere():
        for moment in range(1, 10_000):
            events = iter(range(moment, -1, -1))

            def interrupt(frame, event, argument, events=events):
                if event == "c_return" and "weakref" not in frame.f_code.co_filename and next(events) == 0:
                    raise KeyboardInterrupt

            sys.setprofile(interrupt)
            try:
                finished.append(stream.fold(["x"], lambda table: table.size, int.__add__))
                return
            except (KeyboardInterrupt, RuntimeError):  # threading turns an interrupt into the latter in one place
                continue
            finally:
                sys.setprofile(None)

    caller = threading.Thread(target=interrupt_everywhere, daemon=True)
    caller.start()
    caller.join(60)
    assert not caller.is_alive()
    assert set(finished) == {200}
