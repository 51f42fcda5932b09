"""The ring of ring.c. With the argument `hooks` it calls the init hook."""

import sys
from array import array

from mpi4py import MPI

world, total = MPI.COMM_WORLD, 0
if sys.argv[1:] == ["hooks"]:
    import rankscope

    rankscope.init(world)
for step in range(10):
    sent, received = array("i", [world.rank + step] * 10), array("i", [0] * 10)
    receive = world.Irecv(received, (world.rank - 1) % world.size)
    MPI.Request.Waitall([receive, world.Isend(sent, (world.rank + 1) % world.size)])
    total += received[0]
if world.rank == 0:
    print(f"{world.size} ranks, sum {total}")
