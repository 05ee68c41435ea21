"""What travels between the policy and the adapters."""

from dataclasses import replace

import numpy as np
import pytest

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.assessment.contact import Contact
from biped_adapt.core.errors import BadMessage
from biped_adapt.recording.fields import unpacked
from biped_adapt.recording.format import typestore
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import PolicyCommand
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.assessment import ASSESSMENT
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.acting import Acting
from test.helpers import resting_state

TOLD = PolicyCommand(np.full((1, 3), 0.1), np.full((1, 3), 0.2), np.ones(1))


@pytest.mark.parametrize("has_models", [True, False])
def test_an_assessment_arrives_whole_with_its_reason_to_be_blind(strider, models, has_models):
    assessor = Assessor(strider, models if has_models else None)
    writer, reader = (PayloadCodec(topics.ASSESSMENT, ASSESSMENT) for _ in range(2))
    unadjusted = payloads.GainAdjustment.none(1, len(strider.joint_names))
    for suspect in ("", "gyro", "左ひざ", ""):
        sent = assessor.step(replace(resting_state(strider), suspect=np.array([suspect])), TOLD, unadjusted)
        sent = replace(sent, contact=Contact(*np.tri(3, dtype=bool)[:, None]))
        heard = reader.unpack(writer.pack(0, sent))
        assert heard.blind.tolist() == [f"sensor: {suspect}" if suspect else ""]
        assert np.isfinite(heard.forecast.least[0]) == (has_models and not suspect)
        np.testing.assert_equal(heard.concerns, sent.concerns)
        np.testing.assert_equal(vars(heard.contact), vars(sent.contact))
        np.testing.assert_equal([heard.torque, heard.deviation], [sent.torque, sent.deviation])
        np.testing.assert_allclose(heard.forecast.log_odds(TOLD.wanted), sent.forecast.log_odds(TOLD.wanted), 1e-6)


def test_a_message_like_the_last_is_checked_like_the_first():
    codec = PayloadCodec(topics.POLICY_COMMAND, payloads.COMMAND)
    good = codec.pack(0, TOLD)
    assert codec.unpack(good).phase == 1 and codec.unpack(codec.pack(5, replace(TOLD, phase=np.zeros(1)))).phase == 0
    for bad in (codec.pack(0, replace(TOLD, phase=np.full(1, np.nan))), good[:-24]):
        with pytest.raises(BadMessage):
            codec.unpack(bad)


def test_a_recording_keeps_the_veto_with_the_command():
    data = PayloadCodec(topics.POLICY_COMMAND, payloads.COMMAND).pack(0, replace(TOLD, veto=np.array(["halted"])))
    told = unpacked(typestore().deserialize_cdr(data, topics.POLICY_COMMAND.type_name), payloads.COMMAND)
    assert told.veto.tolist() == ["halted"] and (told.command == TOLD.command).all()


def test_a_correction_may_take_away_the_whole_command_but_not_be_absurd(strider):
    profile, state = strider, resting_state(strider)
    acting = Acting(profile, VELOCITY, print, print, lambda: 1)
    acting.see_mode(walking=True, halted=False)
    fastest = profile.command_max * [[1, 0, 0]]
    for stamp in range(0, 3 * 10**9, 20_000_000):
        acting.commands.hear(fastest)
        _, told = acting.step(stamp, state)
        acting.hear_correction(stamp, lambda: -fastest - [0.3, 0, 0])
    np.testing.assert_allclose(told.command, [[-0.3, 0, 0]], atol=1e-9)
    with pytest.raises(BadMessage, match="reference/correction is beyond"):
        acting.hear_correction(stamp, lambda: np.array([[0, 9.0, 0]]))
