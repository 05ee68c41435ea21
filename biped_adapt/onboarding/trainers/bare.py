"""A network that says nothing of itself. What the description knows is filled in."""

from biped_adapt.core.userfile import TODO
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import described_joints
from biped_adapt.onboarding.source import Source


def recognizes(source: Source) -> bool:
    return not source.settings


def read(source: Source) -> Draft:
    robot = source.robot
    source.require_joints(source.actions)
    # The description's order is assumed only if it has position actuators, and as many joints as there are actions.
    fits_description = bool(robot.kp) and source.actions == len(robot.joints)
    order_is_known = source.joints is not None or fits_description
    names = source.given_names(1, or_described=True) if order_is_known else [TODO] * len(robot.joints)

    draft = Draft("a bare network", [], {"period_s": TODO, "action_scale": TODO, "observation": TODO})
    if source.actions != len(names):
        draft.policy["action_joints"] = TODO
    described_joints(draft, robot, names)

    draft.hints["policy.observation"] = (
        f"{source.inputs} values, as [{{term: angular_velocity, scale: 0.25}}, {{term: gravity}}, ...]. "
        "Add stride_s for a gait clock, and history for stacked frames"
    )
    draft.hints["policy.action_joints"] = f"{source.actions} of them"
    if not order_is_known:
        draft.hints["joints.name"] = f"in the policy's order, from {', '.join(robot.joints)}"
    return draft
