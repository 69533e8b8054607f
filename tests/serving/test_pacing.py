import time

from streamlearn.pipeline.storage import load
from streamlearn.serving.served import Served
from streamlearn.serving.snapshot import write_snapshot


def test_only_requests_that_are_known_to_be_quick_stay_on_the_event_loop(clicks, monkeypatch):
    served = Served(write_snapshot(load(str(clicks.path)), 1))

    def took(size, seconds):
        with monkeypatch.context() as patch:
            patch.setattr(time, "thread_time", iter([0, seconds]).__next__)
            served.timed(size, lambda: None)
        return [served.is_quick(each) for each in (100, 4000, 100_000, 10**6)]

    assert not served.is_quick(100)
    assert took(1000, 0.001) == [True, True, False, False]
    assert took(100_000, 0.0001) == [True, True, True, False]
    # A tiny request's fixed cost says nothing against larger ones.
    assert took(10, 0.0001) == [True, True, True, False]
    assert took(4000, 0.1) == [True, False, False, False]
