"""The potential of a point charge in a grounded box, by Jacobi iteration.

This example shows rankscope's Python hooks. Each rank owns some bands of rows, and declares each band to
rankscope as a patch, whose time and metrics are recorded separately. A task is a named region of code.

mpirun -n 4 python jacobi.py [STEPS]
"""

from __future__ import annotations

import sys
from array import array

import rankscope
from mpi4py import MPI

SIDE = 48  # Cells along a side of the box.
BAND = 4  # Rows in a band.
CHARGE = (SIDE // 3, SIDE // 2)  # The x and y of the charged cell.

world = MPI.COMM_WORLD
Rows = dict[int, "array[float]"]


@rankscope.task("halo")
def exchange(rows: Rows, first: int, last: int) -> None:
    """Send this rank's first and last row to its neighbours, and receive the rows next to those."""
    below = world.rank - 1 if world.rank > 0 else MPI.PROC_NULL
    above = world.rank + 1 if world.rank < world.size - 1 else MPI.PROC_NULL
    world.Sendrecv(rows[last], above, recvbuf=rows[first - 1], source=below)
    world.Sendrecv(rows[first], below, recvbuf=rows[last + 1], source=above)


def relax(rows: Rows, y: int) -> array[float]:
    """Return row y after one iteration. The cell at each end is on the grounded wall."""
    below, own, above = rows[y - 1], rows[y], rows[y + 1]
    inner = (
        (below[x] + above[x] + own[x - 1] + own[x + 1] + ((x, y) == CHARGE)) / 4 for x in range(1, SIDE + 1)
    )
    return array("d", [0, *inner, 0])


def main(steps: int) -> None:
    count = SIDE // BAND
    bands = range(count * world.rank // world.size, count * (world.rank + 1) // world.size)
    first, last = bands[0] * BAND, (bands[-1] + 1) * BAND - 1
    rows = {y: array("d", [0] * (SIDE + 2)) for y in range(first - 1, last + 2)}
    rankscope.set_patches(
        rankscope.Patch(band, (0, band / count), (1, (band + 1) / count), BAND * SIDE) for band in bands
    )
    rankscope.metadata("equation", "Poisson")

    residual = 0.0
    for _ in range(steps):
        exchange(rows, first, last)
        relaxed: Rows = {}
        for band in bands:
            with rankscope.task("relax", patch=band):
                relaxed.update((y, relax(rows, y)) for y in range(band * BAND, (band + 1) * BAND))
            rankscope.metric("potential", max(relaxed[band * BAND]), "V", patch=band)
        change = max(abs(new - old) for y in relaxed for new, old in zip(relaxed[y], rows[y]))
        residual = world.allreduce(change, MPI.MAX)
        rows.update(relaxed)
        rankscope.metric("residual", residual, "V")
        rankscope.step()
    if world.rank == 0:
        print(f"residual {residual:.9f}")


if __name__ == "__main__":
    with rankscope.init(world):
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
