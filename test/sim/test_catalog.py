"""Scenario files, checked against a robot."""

import pytest

from biped_adapt.core.errors import FileError
from biped_adapt.sim.catalog import load_scenario


@pytest.mark.parametrize(
    "line", ["limp_joints: [knee]", "locked_joints: [knee]", "reversed_joints: [knee]", "swapped_joints: [[knee, hip]]"]
)
def test_a_wrong_joint_is_refused_with_the_files_name(strider, tmp_path, line):
    path = tmp_path / "broken.yaml"
    path.write_text(line)
    with pytest.raises(FileError, match=r"broken\.yaml.*joint 'knee'"):
        load_scenario(str(path), strider)
