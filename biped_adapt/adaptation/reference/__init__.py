"""The reference adapter: it corrects a task's command, so that the robot responds as wanted.

A policy that is told 0.5 m/s may make only 0.4 m/s on a real robot. The policy is never changed. Instead it is told
about 0.6 m/s, and this package finds the difference, the *correction*:

    wanted ──► (+) ── command ──► policy and robot ──┬──► response
                ▲                                    │
                └── correction ◄── tracker ◄─────────┘

There are two trackers. The optimizer is model predictive control, with a learned model of policy and robot together.
The PI loop needs no model, and stands in where there is none.

The files, in the order in which to read them:

    task_loop.py     what a task provides: its response, its wanted response and the bounds of its command
    adapter.py       one step: the guard, the tracker, and the steady correction
    optimizer.py     the optimizer's cost and constraints
    closed_loop.py   the model that it plans with, and how that learns during a walk
    last_layer.py    the Bayesian regression behind that learning
    planner.py       the quadratic program
    pi_loop.py       the other tracker
    response.py      a policy's gain, lag and dead band, from step tests
    parameters.py    what a user can tune

The terms that they share:

    step               one period of the policy, usually 0.02 s
    block              a few steps, and the model's unit of time: 0.1 s for the velocity task
    horizon            the `HORIZON` = 12 blocks that are predicted and planned
    response           what is tracked: the base's (vx, vy, yaw rate), or a hand's error
    smoothed response  the response without the gait's sway. For the velocity, its mean over the last stride
    correction         the command minus the wanted response
    steady correction  the slowly changing part of the correction: what this robot needs all the time
    reach              how far the optimizer's correction may be from the steady one
    authority          from 0 to 1: how far the guard (`adaptation/guard.py`) lets the adapter act
    surprise           the model's latest prediction error, as a multiple of its median error in training

In array shapes, B counts robots and C the axes of a command. A signal over the horizon is flattened to
(B, C HORIZON), block by block: all axes of the first block, then all axes of the second. Commands and responses are in
the task's unit, which is m/s and rad/s for the velocity, and 0.1 m for a hand.
"""
