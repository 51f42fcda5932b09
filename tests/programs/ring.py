"""The ring of ring.c."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
following, previous = (world.rank + 1) % world.size, (world.rank - 1) % world.size
token, got = array("i", [world.rank + 1]), array("i", [0] * 8)
for form, wait in enumerate([MPI.Request.Waitall, MPI.Request.Waitany, MPI.Request.Waitsome]):
    request = world.Irecv(got, MPI.ANY_SOURCE, form)
    world.Send(token, following, form)
    wait([MPI.REQUEST_NULL, request])
    token[0] += got[0]
for _ in range(2):
    world.Sendrecv(token, following, 3, got, previous, 3)
    token[0] += got[0]
everyone = token * 3
world.Alltoall(MPI.IN_PLACE, everyone)
world.Allreduce(MPI.IN_PLACE, token)
if world.rank == 0:
    print(*everyone, *token)
