"""The robot's frames for TF."""

from geometry_msgs.msg import TransformStamped

from biped_adapt.display.scene import FRAME, Scene
from biped_adapt.robot.signals import Array


def _transform(stamp: int, parent: str, child: str, pose: list[float]) -> TransformStamped:
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id = parent
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
    at, turn = message.transform.translation, message.transform.rotation
    at.x, at.y, at.z, turn.w, turn.x, turn.y, turn.z = map(float, pose)
    return message


def transforms(
    stamp: int, scene: Scene, base_link: str, base: tuple[Array, Array], joints: Array
) -> list[TransformStamped]:
    """From odom to the scene's frame and the base, and from the base to each link."""
    links = zip(scene.skeleton.links, scene.skeleton.pose(joints).links.tolist(), strict=True)
    return [
        _transform(stamp, "odom", FRAME, [*scene.center, 1, 0, 0, 0]),
        _transform(stamp, "odom", base_link, [*base[0], *base[1]]),
        *(_transform(stamp, base_link, link, pose) for link, pose in links),
    ]
