from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.kernel.errors import UsageError
from mendloop.kernel.settings import Settings
from mendloop.notify.settings import NotifySettings
from mendloop.notify.window import Window


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("window", "now", "opens"),
    [
        (("09:00", "18:00", "Asia/Shanghai"), "2026-05-01T09:00+08:00", "2026-05-01T09:00+08:00"),
        (("09:00", "18:00", "Asia/Shanghai"), "2026-05-01T17:59:59+08:00", "2026-05-01T17:59:59+08:00"),
        (("09:00", "18:00", "Asia/Shanghai"), "2026-05-01T18:00+08:00", "2026-05-02T09:00+08:00"),
        (("22:00", "6:00", "UTC"), "2026-05-01T03:00Z", "2026-05-01T03:00Z"),
        (("22:00", "6:00", "UTC"), "2026-05-01T06:00:30Z", "2026-05-01T22:00Z"),
        (("00:00", "24:00", "UTC"), "2026-05-01T23:59Z", "2026-05-01T23:59Z"),
        # The clocks skip its start, skip all of it, and repeat it.
        (("02:30", "04:00", "Europe/Berlin"), "2026-03-29T01:00+01:00", "2026-03-29T03:00+02:00"),
        (("02:10", "02:50", "Europe/Berlin"), "2026-03-29T01:00+01:00", "2026-03-30T02:10+02:00"),
        (("02:10", "02:20", "Europe/Berlin"), "2026-10-25T02:30+02:00", "2026-10-25T02:10+01:00"),
    ],
)
def test_when_it_opens(window, now, opens):
    assert Window(*window).opens_at(at(now)) == at(opens)


@given(
    st.lists(st.times().map(lambda time: f"{time:%H:%M}"), min_size=2, max_size=2, unique=True),
    st.sampled_from(["UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    st.integers(1_700_000_000, 1_900_000_000),
)
def test_it_opens_within_two_days_at_an_allowed_hour(clocks, zone, now):
    start, end = clocks
    opens = Window(start, end, zone).opens_at(now)
    clock = f"{datetime.fromtimestamp(opens, ZoneInfo(zone)):%H:%M}"
    assert now <= opens < now + 2 * 86400
    assert start <= clock < end if start < end else not end <= clock < start


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"window": "9-18"}, "time of day"),
        ({"window": "09:00"}, "two times"),
        ({"window": "09:00-09:00"}, "starts when it ends"),
        ({"window": "09:00-18:00", "timezone": "Mars/Base"}, "time zone"),
        ({"urls": ["hunter2hunter2"]}, "starts with its service"),
    ],
)
def test_bad_settings_name_their_cause(table, cause):
    with pytest.raises(UsageError, match=cause) as error:
        Settings().with_flags({"notify": table}).section("notify", NotifySettings)
    assert "hunter2" not in str(error.value)
