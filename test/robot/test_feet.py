"""The feet are not guessed from a description that lacks their shapes."""

import pytest

from biped_adapt.core.errors import FileError
from biped_adapt.robot.feet import find_feet

INERTIAL = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
BOX = '<box size="0.1 0.05 0.04"/>'


def urdf(folder, foot_shape):
    def link(name, shape):
        return f'<link name="{name}">{INERTIAL}<collision><geometry>{shape}</geometry></collision></link>'

    def joint(parent, child, y):
        ends = f'<parent link="{parent}"/><child link="{child}"/>'
        return f'<joint name="{child}_joint" type="continuous">{ends}<origin xyz="0 {y} -0.3"/></joint>'

    text = link("base", BOX)
    for side, y in (("left", 0.1), ("right", -0.1)):
        text += link(f"{side}_shin", BOX) + joint("base", f"{side}_shin", y)
        text += link(f"{side}_foot", foot_shape) + joint(f"{side}_shin", f"{side}_foot", 0)
    (folder / "robot.urdf").write_text(f'<robot name="biped">{text}</robot>')
    return folder / "robot.urdf"


def test_the_feet_are_the_lowest_links(tmp_path):
    assert [link for link, _ in find_feet(urdf(tmp_path, BOX), {})] == ["left_foot", "right_foot"]


@pytest.mark.parametrize("mesh", ["gone.stl", "unreadable.dae"])
def test_a_shin_is_not_taken_for_a_foot_whose_mesh_is_lacking(tmp_path, mesh):
    (tmp_path / "unreadable.dae").touch()
    description = urdf(tmp_path, f'<mesh filename="{mesh}"/>')
    with pytest.raises(FileError, match=r"'left_foot' ends the leg.*STL or OBJ"):
        find_feet(description, {})
    assert len(find_feet(description, {}, links=["left_shin", "right_shin"])) == 2
