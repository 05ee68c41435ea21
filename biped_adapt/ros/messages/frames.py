"""The robot's frames for TF."""

from geometry_msgs.msg import TransformStamped

from biped_adapt.core.arrays import Array
from biped_adapt.display.scene import Scene
from biped_adapt.display.shapes import FRAME
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile


def _transform(stamp: int, parent: str, child: str, pose: list[float]) -> TransformStamped:
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id = parent
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
    at = message.transform.translation
    turn = message.transform.rotation
    at.x, at.y, at.z, turn.w, turn.x, turn.y, turn.z = map(float, pose)
    return message


class Frames:
    """From odom to the scene's frame and the base. From there to what no description has, and with `links` to those."""

    def __init__(self, profile: Profile, scene: Scene, odom: str, base: str, links: bool) -> None:
        self._scene = scene
        self._odom = odom
        self._base = base
        self._links = links
        own_imu = profile.imu_frame not in (base, profile.file.base_link, *scene.skeleton.links)
        self._imu = (profile.imu_frame, Kinematics(profile)) if own_imu else None
        self._root = profile.file.base_link

    def transforms(self, stamp: int, base: tuple[Array, Array], joints: Array) -> list[TransformStamped]:
        skeleton = self._scene.skeleton
        poses = {self._root: [0.0, 0, 0, 1, 0, 0, 0]}
        if self._links:
            poses |= zip(skeleton.links, skeleton.pose(joints).links.tolist(), strict=True)
        if self._imu is not None:
            mount = self._imu[1].imu(joints, 0 * joints)
            poses[self._imu[0]] = [*mount.position_b, *mount.quaternion]
        return [
            _transform(stamp, self._odom, FRAME, [*self._scene.center, 1, 0, 0, 0]),
            _transform(stamp, self._odom, self._base, [*base[0], *base[1]]),
            *(_transform(stamp, self._base, child, pose) for child, pose in poses.items() if child != self._base),
        ]
