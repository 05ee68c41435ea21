"""What is wrong with this robot: the evidence for it, its causes in words, and what undoes it.

`calibrator` is the entry point. The data flows through the modules in this order:

    causes                  lay out the *mismatch*: one vector of all the ways in which a robot may differ
    moments                 smooth the sensors into *moments*, the instants at which physics is checked
    balance, footholds      give residuals that are zero at the true mismatch
    evidence, belief        add those up, and find the most likely mismatch. `estimator` runs all of the above
    remedies, carrying      turn the mismatch into corrections of the sensors and of the motors' command
    quantities, findings    turn it into numbers and sentences for the robot's owner
    faults                  find the broken or miswired joints, which no correction can undo
    memory, known           start from a saved state, or from values that the owner has written down

In array shapes, B counts robots, N moments, J joints and P the entries of the mismatch. V = 6 + J counts the
generalized forces. A residual's `slope` is its Jacobian in the mismatch, `x_by_y` is the derivative of x in y, and a
`spread` is a standard deviation.
"""
