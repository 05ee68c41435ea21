import pytest

from biped_adapt.ros.bringup.isolation import isolated_domain


@pytest.fixture(scope="module", autouse=True)
def _loopback_only():
    with isolated_domain():
        yield
