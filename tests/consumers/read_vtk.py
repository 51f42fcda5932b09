"""Prints a grid's cells as JSON, as VTK reads and measures them."""

import json
import math
import sys

from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

reader = vtkXMLUnstructuredGridReader()
reader.SetFileName(sys.argv[1])
sizes = vtkCellSizeFilter()
sizes.SetInputConnection(reader.GetOutputPort())
sizes.Update()
grid = sizes.GetOutput()
arrays = [grid.GetCellData().GetArray(index) for index in range(grid.GetCellData().GetNumberOfArrays())]
cells = [
    {
        "bounds": grid.GetCell(cell).GetBounds(),
        **{it.GetName(): it.GetTuple1(cell) for it in arrays if not math.isnan(it.GetTuple1(cell))},
    }
    for cell in range(grid.GetNumberOfCells())
]
time = reader.GetOutput().GetFieldData().GetArray("TimeValue")
print(json.dumps({"time": time and time.GetTuple1(0), "cells": cells}))
