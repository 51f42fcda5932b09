"""As steered.c."""

import itertools
import sys
import time

import rankscope

count, rate, loud = 3, 0.5, False
with rankscope.init():
    for step in itertools.count(1):
        time.sleep(0.001)
        rankscope.step()
        rankscope.steer()
        count = rankscope.steer_integer("count", count, -5, 100)
        rate = rankscope.steer_real("heating rate", rate, 0, 2)
        loud = rankscope.steer_flag("loud", loud)
        if rankscope.steer_command("show"):
            sys.stdout.write(f"step {step}: {count} {rate:.2f} {loud:d}\n")
        if rankscope.steer_command("stop"):
            break
