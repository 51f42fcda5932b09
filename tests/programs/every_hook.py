"""As every_hook in hooks.c. MPI is imported first, so it is bound before the wrappers are loaded."""

from mpi4py import MPI

# isort: split
import rankscope


@rankscope.task("inner")
def inner():
    raise ValueError("a task ends although its body raises")


rank = MPI.COMM_WORLD.rank
rankscope.step()
with rankscope.init(MPI.COMM_WORLD, output="out"):
    rankscope.set_patches([rankscope.Patch(rank, (rank, 0), (rank + 1, 1), cells=10, level=1)])
    rankscope.metadata("case", "every hook")
    for step in range(4):
        with rankscope.task("outer", patch=rank):
            try:
                inner()
            except ValueError:
                pass
        rankscope.duration("kernel", 0.25)
        rankscope.duration("kernel", 0.5, patch=rank)
        rankscope.metric("energy", step, "J")
        rankscope.metric("density", 2.5, "kg/m³", patch=rank)
        MPI.COMM_WORLD.Barrier()
        rankscope.step(100 + step if step < 3 else None, step / 2)
        if step == 1:
            rankscope.snapshot("second")
rankscope.step()
