import os
import shutil
from pathlib import Path

from biped_adapt.core.threads import limit_math_to_one_thread

limit_math_to_one_thread()

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from biped_adapt.pipeline import load_models  # noqa: E402
from biped_adapt.robot.models import store_verdict  # noqa: E402
from biped_adapt.robot.profile import load_profile  # noqa: E402

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

os.environ.setdefault("BIPED_ADAPT_ROBOTS", str(Path(__file__).resolve().parents[2] / "shared" / "robots"))


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """The tests use the shipped models, whatever the user has prepared."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIPED_ADAPT_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def strider():
    return load_profile("strider")


@pytest.fixture(scope="session")
def models(strider, _own_home):
    return load_models(strider)


@pytest.fixture(scope="session")
def trusted(strider, models, tmp_path_factory):
    """A copy of the models whose verdict holds nothing against either adapter, whatever the shipped one says."""
    folder = shutil.copytree(models.folder, tmp_path_factory.mktemp("trusted") / "models")
    store_verdict(load_models(strider, folder), models.verdict.model_copy(update={"distrusted": {}}))
    return load_models(strider, folder)
