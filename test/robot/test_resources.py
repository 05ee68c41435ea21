"""The share folder is found in each kind of installation, by the layout that it leaves on the disk."""

import pytest

from biped_adapt.core import resources
from biped_adapt.core.errors import BipedAdaptError

SITE_PACKAGES = "lib/python3/site-packages"


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def share(tmp_path, monkeypatch):
    """The share folder of a package that seems to be imported from under the prefix `tmp_path`."""
    monkeypatch.setattr(resources, "__file__", str(tmp_path / SITE_PACKAGES / "biped_adapt/core/resources.py"))
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    folder = tmp_path / "share" / "biped_adapt"
    write(folder / "package.xml")
    (folder / "config" / "robots").mkdir(parents=True)
    return folder.resolve()


def test_a_wheel_is_found_by_pips_record(tmp_path, share):
    about = tmp_path / SITE_PACKAGES / "biped_adapt-1.dist-info"
    write(about / "METADATA", "Name: biped_adapt\n")
    write(about / "RECORD", "../../../share/biped_adapt/package.xml,,\n")
    assert resources.share_dir.__wrapped__() == share


def test_a_colcon_workspace_is_found_once_it_is_sourced(tmp_path, share, monkeypatch):
    pytest.importorskip("ament_index_python")
    write(tmp_path / "share/ament_index/resource_index/packages/biped_adapt")
    with pytest.raises(BipedAdaptError, match="source the colcon workspace"):
        resources.share_dir.__wrapped__()

    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    assert resources.share_dir.__wrapped__() == share
