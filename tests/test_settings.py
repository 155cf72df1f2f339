import pytest
from hypothesis import given
from hypothesis import strategies as st

from roboproctor import BadInput
from roboproctor.exam.runs.plan import find_settings
from roboproctor.exam.session.settings import SWITCHES, Setting


@pytest.mark.parametrize(
    ("base", "allow", "name"),
    [
        ("standard", [], "standard"),
        ("standard", ["state", "resets"], "standard+resets+state"),
        (" Realtime", ["RESETS=3"], "realtime+resets=3"),
        ("standard+state", ["state", "verdict"], "standard+state+verdict"),
        ("privileged", ["state", "resets=2"], "privileged"),
        ("standard+state+noise", [], "standard+noise+state"),
    ],
)
def test_added_switches_get_a_name_of_their_own(base, allow, name):
    assert Setting.parse(base, allow).name == name


@given(st.sampled_from(["standard", "realtime", "privileged"]), st.lists(st.sampled_from(SWITCHES)))
def test_a_name_gives_its_setting_back_whatever_the_order(base, allow):
    setting = Setting.parse(base, allow)
    assert Setting.parse(setting.name) == setting == Setting.parse(base, allow[::-1])
    assert setting.allowed >= set(allow)


@pytest.mark.parametrize(
    "name", ["fast", "", "standard+xray", "standard+resets=0", "standard+resets+resets=2"]
)
def test_unknown_or_contradictory_settings_are_refused(name):
    with pytest.raises(BadInput):
        Setting.parse(name)


def test_commas_and_lists_mean_the_same():
    assert find_settings("standard, realtime,standard", "state") == find_settings(
        ["standard", "realtime"], ["state"]
    )
