"""The robot's frames for TF."""

from geometry_msgs.msg import TransformStamped

from biped_adapt.core.arrays import Array
from biped_adapt.display.scene import Scene
from biped_adapt.display.shapes import FRAME
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.ros.messages.wire import header_of

_ORIGIN = [0.0, 0.0, 0.0]
_UNTURNED = [1.0, 0.0, 0.0, 0.0]


def _transform(stamp: int, parent: str, child: str, pose: list[float]) -> TransformStamped:
    """`pose` is (x, y, z, qw, qx, qy, qz)."""
    message = TransformStamped(header=header_of(stamp, parent), child_frame_id=child)
    translation = message.transform.translation
    rotation = message.transform.rotation
    translation.x, translation.y, translation.z = map(float, pose[:3])
    rotation.w, rotation.x, rotation.y, rotation.z = map(float, pose[3:])
    return message


class Frames:
    """The tree has two levels.

    Under `odom` are the scene's frame and `base`. Under `base` are the description's root link, the IMU unless it is a
    link, and with `links` every link.
    """

    def __init__(self, profile: Profile, scene: Scene, odom: str, base: str, links: bool) -> None:
        self._scene = scene
        self._odom = odom
        self._base = base
        self._with_links = links
        self._root_link = profile.file.base_link
        self._imu_frame = profile.imu_frame
        imu_is_a_link = profile.imu_frame in (base, self._root_link, *scene.skeleton.links)
        self._imu_kinematics = None if imu_is_a_link else Kinematics(profile)

    def transforms(self, stamp: int, base: tuple[Array, Array], joints: Array) -> list[TransformStamped]:
        """For the base's (3,) position and (4,) orientation in odom, and the (J,) joint angles."""
        position_w, orientation = base
        transforms = [
            _transform(stamp, self._odom, FRAME, [*self._scene.center, *_UNTURNED]),
            _transform(stamp, self._odom, self._base, [*position_w, *orientation]),
        ]
        for child, pose_b in self._poses_b(joints).items():
            if child != self._base:
                transforms.append(_transform(stamp, self._base, child, pose_b))
        return transforms

    def _poses_b(self, joints: Array) -> dict[str, list[float]]:
        skeleton = self._scene.skeleton
        poses_b = {self._root_link: [*_ORIGIN, *_UNTURNED]}
        if self._with_links:
            poses_b |= zip(skeleton.links, skeleton.pose(joints).links.tolist(), strict=True)
        if self._imu_kinematics is not None:
            mount = self._imu_kinematics.imu(joints, 0 * joints)
            poses_b[self._imu_frame] = [*mount.position_b, *mount.quaternion]
        return poses_b
